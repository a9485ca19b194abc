// One pass over an array in which each part needs a sum over all the parts before it.
//
// Blocks take tiles in order, so every tile that a block waits for is already running. A block
// loads its tile, publishes the tile's sum, and learns the sum of all earlier tiles from their
// blocks.
#pragma once

#include <kiln/block_reduce.cuh>

#include "stream_order.cuh"
#include "tiles.cuh"
#include "workspace.cuh"

// The running sum up to a tile is that of the tile `window` places back, plus the sums of the tiles
// in between. That fixed distance, in place of a search for the nearest tile that is ready, gives
// floating-point sums the same grouping on every run.
class Chain {
 public:
  __device__ explicit Chain(Workspace* workspace)
      : workspace_(*workspace), first_(*static_cast<volatile unsigned*>(&workspace->first_tile)) {}

  // Calls `work(place)` for each tile that this block gets. An empty array has one, empty, tile.
  template <class T, class Work>
  __device__ void for_each_tile(const T* in, size_t n, Work work) const {
    const unsigned before = reinterpret_cast<size_t>(in) % sizeof(Vector<T>) / sizeof(T);
    const unsigned tiles = max((before + n + Tile<T>::size - 1) / Tile<T>::size, size_t{1});
    // Some block is about to draw this tile, which so loads while the blocks wait for their draws.
    const size_t own = size_t{blockIdx.x} * Tile<T>::size;
    if (own < n) prefetch(in + own, min(n - own, size_t{Tile<T>::size}));

    // Blocks draw until they get a blank, unless there is a block for each tile. The last draw of
    // all resets the count.
    const bool draws_once = gridDim.x >= tiles;
    const unsigned draws = draws_once ? gridDim.x : tiles + gridDim.x;
    __shared__ unsigned taken;
    do {
      if (threadIdx.x == 0) taken = atomicInc(&workspace_.count, draws - 1);
      __syncthreads();
      const unsigned index = taken;
      if (index >= tiles) return;
      const long long offset = 1LL * index * Tile<T>::size - before;
      // About 2 MB ahead on an H100, where it makes a scan a seventh faster.
      long long ahead = offset + 1LL * (gridDim.x / 12 + 1) * Tile<T>::size;
      if (size_t(ahead) + Tile<T>::size > n) ahead = -1;
      if (ahead >= 0) prefetch(in + ahead, Tile<T>::size);
      work(TilePlace{index, index == tiles - 1, offset, index == 0 ? before : 0,
                     unsigned(min(size_t(n - offset), size_t{Tile<T>::size})), ahead});
    } while (!draws_once);
  }

  // Holds a block back if it is so far ahead that it would reuse a slot that is still needed. Call
  // it while the tile loads, and pass a barrier before `announce`.
  __device__ void keep_pace(const TilePlace& place) const {
    if (threadIdx.x == 0 && place.index >= most_lead)
      await<unsigned long long>(workspace_.running_sums, place.index - most_lead);
  }

  // Gives the later tiles this one's sum. They wait for it, so it comes before any other work.
  template <class Total>
  __device__ void announce(const TilePlace& place, Total sum) const {
    if (threadIdx.x == 0) publish(workspace_.tile_sums, place.index, sum);
  }

  // The sum of all the tiles before this one, which has announced `sum`. The whole block calls it.
  template <class Total>
  __device__ Total sum_before(const TilePlace& place, Total sum) const {
    const unsigned distance = threadIdx.x + 1;
    Total part = 0;
    if (distance <= min(window, place.index)) {
      part = await<Total>(distance == window ? workspace_.running_sums : workspace_.tile_sums,
                          place.index - distance);
    }
    const Total before = kiln::block_reduce(part, kiln::Sum{});
    if (threadIdx.x == 0) {
      publish(workspace_.running_sums, place.index, before + sum);
      // Every tile has been published by now, so no block that has work is yet to read this.
      if (place.is_last) workspace_.first_tile = first_ + place.index + 1;
    }
    return before;
  }

 private:
  // A short window makes a long chain, and a long one has more to read. On an H100 a scan takes
  // 811 us with 64 and 752 with 128, and a select 640 with 128 and 703 with 192.
  enum : unsigned { window = 128 };

  // A running sum shows that all earlier tiles have published, and so have kept pace. So when a
  // tile publishes, those `2 * most_lead` before it are done, and they alone read the slot that it
  // takes.
  enum : unsigned { most_lead = (Workspace::slots - window) / 2 };

  __device__ unsigned tag_of(unsigned tile) const { return first_ + tile + 1; }

  template <class Total>
  __device__ void publish(Workspace::Slot* slots, unsigned tile, Total sum) const {
    const unsigned long long tag = tag_of(tile);
    const auto bits = bit_cast<unsigned long long>(sum);
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(slots + tag % Workspace::slots),
                 "l"(bits << 32 | tag), "l"(bits >> 32 << 32 | tag));
  }

  template <class Total>
  __device__ Total await(const Workspace::Slot* slots, unsigned tile) const {
    const unsigned tag = tag_of(tile);
    unsigned long long low;
    unsigned long long high;
    do {
      asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                   : "=l"(low), "=l"(high)
                   : "l"(slots + tag % Workspace::slots));
    } while (unsigned(low) != tag || unsigned(high) != tag);
    return bit_cast<Total>(high >> 32 << 32 | low >> 32);
  }

  Workspace& workspace_;
  unsigned first_;
};
