// The inclusive or exclusive sum of an array, reading and writing each element once.
//
// Launch it with the default block and any one-dimensional grid; the fastest has all its blocks
// resident. `out` may be `in`, but must not overlap it otherwise. chain.cuh has the part that it
// shares with select.

#include <kiln/block_scan.cuh>

#include "chain.cuh"
#include "numbers.cuh"

template <class T>
__device__ void store_tile(Tile<T>& tile, T* out, const TilePlace& place) {
  if (place.end - place.begin == Tile<T>::size && is_aligned(out + place.offset)) {
#pragma unroll 3
    for (unsigned i = 0; i < vectors_per_thread; ++i) {
      const unsigned vector = i * tile_threads + threadIdx.x;
      store(out + place.offset + vector * Vector<T>::size, tile.data[vector], true);
    }
  } else {
#pragma unroll 4
    for (unsigned item = place.begin + threadIdx.x; item < place.end; item += tile_threads)
      out[place.offset + item] = tile.items()[item];
  }
}

template <class T>
__global__ void __launch_bounds__(tile_threads, tiles_per_multiprocessor)
    scan(const T* in, size_t n, T* out, bool inclusive, Workspace* workspace) {
  using Sum = typename Number<T>::Sum;
  using Total = typename Number<T>::Total;
  require_tile_block();
  wait_for_earlier_kernel();
  __shared__ Tile<T> tile;
  Vector<T>* const own = tile.data + threadIdx.x * vectors_per_thread;

  const Chain chain(workspace);
  chain.for_each_tile(in, n, [&](const TilePlace& place) {
    start_loading<false>(tile, in, place);
    chain.keep_pace(place);
    finish_loading();

    Sum thread_sum = 0;
#pragma unroll 3
    for (unsigned i = 0; i < vectors_per_thread; ++i) {
      const Vector<T> vector = own[i];
#pragma unroll
      for (int j = 0; j < vector.size; ++j) thread_sum += vector[j];
    }
    Sum tile_sum;
    Sum in_tile = kiln::block_exclusive_scan(thread_sum, 0, kiln::Sum{}, &tile_sum);
    chain.announce(place, Total(tile_sum));
    // Kept apart from `in_tile`, whose small steps would be lost in rounding against it.
    const auto before = Sum(chain.sum_before(place, Total(tile_sum)));

#pragma unroll 3
    for (unsigned i = 0; i < vectors_per_thread; ++i) {
      Vector<T> vector = own[i];
#pragma unroll
      for (int j = 0; j < vector.size; ++j) {
        const Sum with_this = in_tile + vector[j];
        vector[j] = before + (inclusive ? with_this : in_tile);
        in_tile = with_this;
      }
      own[i] = vector;
    }
    __syncthreads();
    store_tile(tile, out, place);
  });
}
