// Copies the elements that pass a test to the front of `out`, in their order, and counts them.
//
// A warp tests 32 neighbours at once. The ballot of their answers, cut to the lanes below, gives
// each its place. The warp packs its share of a tile in shared memory, and writes it out in one run
// once the number that earlier tiles kept is known.
//
// Launch it as scan.cu says. `out` may be `in`, but must not overlap it otherwise.

#include <kiln/block_scan.cuh>
#include <kiln/lane_mask.cuh>

#include "numbers.cuh"
#include "tiles.cuh"

// The tests. Another is a struct like these, passed by value.
template <class T>
struct flags {
  __device__ bool operator()(T, long long index) const { return __ldcs(bytes + index) != 0; }

  const unsigned char* bytes;
};

template <class T>
struct comparison {
  enum : unsigned { less = 1, equal = 2, greater = 4, unordered = 8 };

  __device__ bool operator()(T x, long long) const {
    return (x < bound ? less : x > bound ? greater : x == bound ? equal : unordered) & keeps;
  }

  T bound;
  unsigned keeps;
};

enum : unsigned { all_lanes = ~0U };

// Packs the kept ones among a warp's `rows` of 32 items at the start of those, and counts them.
template <unsigned rows, class T, class Keeps>
__device__ unsigned pack(T* items, Keeps keeps) {
  constexpr unsigned in_flight = rows / (rows % 4 == 0 ? 4 : 2);
  unsigned kept = 0;
#pragma unroll 1
  for (unsigned first = kiln::lane_index(); first < rows * kiln::warp_size;
       first += in_flight * kiln::warp_size) {
    T values[in_flight];
    bool stays[in_flight];
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i) {
      values[i] = items[first + i * kiln::warp_size];
      stays[i] = keeps(values[i], first + i * kiln::warp_size);
    }
    __syncwarp();  // A lane may overwrite what another has just read.
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i) {
      const unsigned ballot = __ballot_sync(all_lanes, stays[i]);
      if (stays[i]) items[kept + __popc(ballot & kiln::lanemask_lt())] = values[i];
      kept += __popc(ballot);
    }
  }
  return kept;
}

template <class T, class Test>
__global__ void __launch_bounds__(tile_threads, TB)
    select(const T* in, size_t n, Test test, T* out, unsigned long long* count,
           Workspace* workspace) {
  constexpr unsigned rows = vectors_per_thread * Vector<T>::size;
  __shared__ Tile<T> tile;
  const unsigned lane = threadIdx.x % kiln::warp_size;
  const unsigned start = (threadIdx.x - lane) * rows;
  T* const items = tile.items() + start;
  if (kiln::block_size() != tile_threads) __trap();

  Chain chain(workspace);
  chain.for_each_tile(in, n, [&](const TilePlace& place) {
    start_loading(tile, in, place);
    chain.keep_pace(place);
    finish_loading();

    const auto passes = [&](T x, unsigned i) { return test(x, place.offset + start + i); };
    const auto is_there_and_passes = [&](T x, unsigned i) {
      return start + i >= place.begin && start + i < place.end && passes(x, i);
    };
    const unsigned kept = place.end - place.begin == Tile<T>::size
                              ? pack<rows>(items, passes)
                              : pack<rows>(items, is_there_and_passes);

    // Only a warp's last lane counts, so that all its lanes get the sum of the warps before.
    unsigned tile_kept;
    const unsigned in_tile = kiln::block_exclusive_scan(lane == kiln::warp_size - 1 ? kept : 0, 0,
                                                        kiln::Sum{}, &tile_kept);
    const auto before = chain.sum_before<unsigned long long>(place, tile_kept);
    if (place.is_last && threadIdx.x == 0) *count = before + tile_kept;

    // The first store is a short one, so that the others each fill whole sectors.
    T* const to = out + before + in_tile;
    const int lead = reinterpret_cast<size_t>(to) / sizeof(T) % kiln::warp_size;
#pragma unroll 4
    for (int i = int(lane) - lead; i < int(kept); i += kiln::warp_size) {
      if (i >= 0) __stcs(to + i, items[i]);
    }
  });
}
