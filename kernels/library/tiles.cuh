// Parts of an array, copied to shared memory. An asynchronous copy uses no registers, so an
// H100's multiprocessor holds six tiles at once, and while some blocks wait the others keep memory
// busy.
#pragma once

#include <kiln/async_copy.cuh>

#include "vectors.cuh"

// On an H100, no shape that was tried is 1% faster over a scan and both kinds of select.
#ifndef TILE_THREADS
#define TILE_THREADS 256
#endif
#ifndef TILE_VECTORS
#define TILE_VECTORS 9
#endif
#ifndef RESIDENT_TILES
#define RESIDENT_TILES 6
#endif

// An odd number of vectors lets each thread read its own run of them with no bank conflict.
enum : unsigned { tile_threads = TILE_THREADS, vectors_per_thread = TILE_VECTORS };

// This limits a thread's registers, so it must not ask for more tiles than there is room for.
enum : unsigned { tiles_per_multiprocessor = KILN_HAS_ASYNC_COPY ? RESIDENT_TILES : 1 };

// Knowing the block lets the compiler drop what the primitives do for partial warps, and with that
// the kernels fit the 40 registers that six blocks leave to a thread.
__device__ inline void require_tile_block() {
  require_flat_grid();
  if (blockDim.x != tile_threads || blockDim.y != 1 || blockDim.z != 1) __trap();
  __builtin_assume(kiln::block_size() == tile_threads);
  __builtin_assume(kiln::thread_rank() == threadIdx.x);
  __builtin_assume(kiln::lane_count() == kiln::warp_size);
}

template <class T>
struct Tile {
  enum : unsigned { vectors = tile_threads * vectors_per_thread, size = vectors * Vector<T>::size };

  __device__ T* items() { return data[0].items; }

  Vector<T> data[vectors];
};

// Where a tile lies in its array. Tiles start at aligned addresses, so the first may start before
// the array does: the array has only the tile's items from `begin` to `end`.
struct TilePlace {
  unsigned index;
  bool is_last;
  long long offset;  // The array's index of the tile's first item.
  unsigned begin;
  unsigned end;
  long long ahead;  // The offset of a whole tile that a block will soon take; negative if none.
};

// As `kiln::async_copy`, for data that will not be read again: the cache drops it first.
template <class T>
__device__ void start_last_copy(Vector<T>* shared, const Vector<T>* global) {
#if KILN_HAS_ASYNC_COPY
  unsigned long long policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;"
               :
               : "r"(unsigned(__cvta_generic_to_shared(shared))), "l"(global), "l"(policy)
               : "memory");
#else
  kiln::async_copy(shared, global);
#endif
}

// Starts to copy a tile. Items outside the array become zero. On an H100, `drops_first` makes a
// select 1% faster, and a scan of integers 2% slower.
template <bool drops_first, class T>
__device__ void start_loading(Tile<T>& tile, const T* in, const TilePlace& place) {
  const auto* const from = reinterpret_cast<const Vector<T>*>(in + place.offset);
  if (place.end - place.begin == Tile<T>::size) {
#pragma unroll
    for (unsigned i = 0; i < vectors_per_thread; ++i) {
      const unsigned vector = i * tile_threads + threadIdx.x;
      if (drops_first) {
        start_last_copy(&tile.data[vector], from + vector);
      } else {
        kiln::async_copy(&tile.data[vector], from + vector);
      }
    }
  } else {
#pragma unroll 1
    for (unsigned vector = threadIdx.x; vector < Tile<T>::vectors; vector += tile_threads) {
      const unsigned first = vector * Vector<T>::size;
      if (first >= place.begin && first + Vector<T>::size <= place.end) {
        kiln::async_copy(&tile.data[vector], from + vector);
        continue;
      }
#pragma unroll
      for (unsigned item = first; item - first < Vector<T>::size; ++item)
        tile.items()[item] =
            item >= place.begin && item < place.end ? in[place.offset + item] : T(0);
    }
  }
  kiln::async_copy_commit();
}

// Asks for a tile to be brought into the L2 cache, shortly before some block takes it. Reads from
// memory then go on while blocks wait, and a tile's load is short and steady, so they wait less.
template <class T>
__device__ void prefetch(const T* from, unsigned count) {
  constexpr unsigned line = cache_line<T>;
  for (unsigned item = threadIdx.x * line; item < count; item += tile_threads * line)
    prefetch_line(from + item);
}

__device__ inline void finish_loading() {
  kiln::async_copy_wait();
  __syncthreads();
}
