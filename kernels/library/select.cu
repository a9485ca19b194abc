// Copies the elements that pass a test to the front of `out`, in their order, and counts them.
//
// A block first counts what its tile keeps, since later tiles wait for that. Each warp then packs
// its share in shared memory, 32 neighbours at once: their ballot, cut to the lanes below, gives
// each its place. It writes them out in one run once the number that earlier tiles kept is known.
//
// Launch it as scan.cu says. `out` may be `in`, but must not overlap it otherwise.

#include <kiln/block_scan.cuh>
#include <kiln/lane_mask.cuh>
#include <kiln/warp_reduce.cuh>

#include "chain.cuh"
#include "numbers.cuh"

// A lane's items in a tile: one in each row of 32.
template <class T>
struct Column {
  enum : unsigned { rows = vectors_per_thread * Vector<T>::size };

  // A bit for each row that lies within the array.
  __device__ unsigned long long in_array(const TilePlace& place) const {
    const auto rows_before = [&](unsigned limit) {
      const unsigned count =
          limit > top ? (limit - top + kiln::warp_size - 1) / kiln::warp_size : 0;
      return (1ULL << min(count, rows)) - 1;
    };
    return rows_before(place.end) & ~rows_before(place.begin);
  }

  unsigned top;
};

// The tests, which are passed by value. `screen` runs while the tile loads, and gives a bit for
// each row that it cannot rule out without the value. Another test is a struct like these.
template <class T>
struct flags {
  __device__ unsigned long long screen(const TilePlace& place, Column<T> column) const {
    if (place.begin == place.end) return 0;
    if (place.ahead >= 0) prefetch(bytes + place.ahead, Tile<T>::size);
    const unsigned char* const tile = bytes + place.offset;
    if (place.end - place.begin == Tile<T>::size)
      return nonzero([&](unsigned down) { return tile + column.top + down; });
    // Clamped, since loads behind branches would wait for each other.
    return nonzero([&](unsigned down) {
      return tile + min(max(column.top + down, place.begin), place.end - 1);
    });
  }

  template <class Address>
  static __device__ unsigned long long nonzero(Address address) {
    unsigned long long set = 0;
#pragma unroll
    for (unsigned row = 0; row < Column<T>::rows; ++row) {
      if (__ldcs(address(row * kiln::warp_size)) != 0) set |= 1ULL << row;
    }
    return set;
  }

  __device__ bool operator()(T) const { return true; }

  const unsigned char* bytes;
};

template <class T>
struct comparison {
  enum : unsigned { less = 1, equal = 2, greater = 4, unordered = 8 };

  __device__ unsigned long long screen(const TilePlace&, Column<T>) const { return ~0ULL; }
  __device__ bool operator()(T x) const {
    // A side that is not kept gets a bound that nothing passes, which leaves no branch to take.
    const T below = keeps & less ? bound : T(Number<T>::lowest());
    const T above = keeps & greater ? bound : T(Number<T>::highest());
    const bool is_unordered = (x != x) | (bound != bound);
    return (x < below) | (x > above) | ((x == bound) & ((keeps & equal) != 0)) |
           (is_unordered & ((keeps & unordered) != 0));
  }

  T bound;
  unsigned keeps;
};

// A test that does not can be counted before its tile has loaded.
template <class Test>
constexpr bool reads_values = true;
template <class T>
constexpr bool reads_values<flags<T>> = false;

// A bit for each row in which this lane's item passes. `items` is the warp's part of the tile.
template <class T, class Test>
__device__ unsigned long long passing(const T* items, Test test) {
  const unsigned lane = threadIdx.x % kiln::warp_size;
  unsigned long long set = 0;
#pragma unroll
  for (unsigned row = 0; row < Column<T>::rows; ++row) {
    if (test(items[row * kiln::warp_size + lane])) set |= 1ULL << row;
  }
  return set;
}

// Moves the items that a warp keeps to the start of its part of the tile.
template <class T>
__device__ void pack(T* items, unsigned long long kept_rows) {
  constexpr unsigned batch = vectors_per_thread;
  const unsigned lane = threadIdx.x % kiln::warp_size;
  unsigned kept = 0;
#pragma unroll
  for (unsigned first = 0; first < Column<T>::rows; first += batch) {
    T values[batch];
#pragma unroll
    for (unsigned i = 0; i < batch; ++i) values[i] = items[(first + i) * kiln::warp_size + lane];
    __syncwarp();  // A lane may overwrite what another has just read.
#pragma unroll
    for (unsigned i = 0; i < batch; ++i) {
      const bool stays = kept_rows >> (first + i) & 1;
      const unsigned ballot = __ballot_sync(~0U, stays);
      if (stays) items[kept + __popc(ballot & kiln::lanemask_lt())] = values[i];
      kept += __popc(ballot);
    }
  }
}

// Without `loads_first`, a tile is counted and placed while its values are on their way.
template <bool loads_first, class T, class Test>
__device__ void select_tiles(Tile<T>& tile, const T* in, size_t n, Test test, T* out,
                             unsigned long long* count, Workspace* workspace) {
  const unsigned lane = threadIdx.x % kiln::warp_size;
  const unsigned start = (threadIdx.x - lane) * Column<T>::rows;
  const Column<T> column{start + lane};
  T* const items = tile.items() + start;

  const Chain chain(workspace);
  chain.for_each_tile(in, n, [&](const TilePlace& place) {
    start_loading<true>(tile, in, place);
    auto kept_rows = test.screen(place, column) & column.in_array(place);
    chain.keep_pace(place);
    if (loads_first) finish_loading();
    if constexpr (reads_values<Test>) kept_rows &= passing(items, test);
    const unsigned kept = kiln::warp_reduce(unsigned(__popcll(kept_rows)), kiln::Sum{});

    // Only a warp's last lane counts, so that all its lanes get the sum of the warps before.
    unsigned tile_kept;
    const unsigned in_tile = kiln::block_exclusive_scan(lane == kiln::warp_size - 1 ? kept : 0, 0,
                                                        kiln::Sum{}, &tile_kept);
    chain.announce<unsigned long long>(place, tile_kept);
    if (loads_first) pack(items, kept_rows);
    const auto before = chain.sum_before<unsigned long long>(place, tile_kept);
    if (!loads_first) {
      finish_loading();
      pack(items, kept_rows);
      __syncwarp();
    }
    if (place.is_last && threadIdx.x == 0) *count = before + tile_kept;

    // The first store is a short one, so that the others each fill whole sectors.
    T* const to = out + before + in_tile;
    const int lead = reinterpret_cast<size_t>(to) / sizeof(T) % kiln::warp_size;
#pragma unroll 8
    for (int i = int(lane) - lead; i < int(kept); i += kiln::warp_size) {
      if (i >= 0) __stcs(to + i, items[i]);
    }
  });
}

template <class T, class Test>
__global__ void __launch_bounds__(tile_threads, tiles_per_multiprocessor)
    select(const T* in, size_t n, Test test, T* out, unsigned long long* count,
           Workspace* workspace) {
  require_tile_block();
  wait_for_earlier_kernel();
  __shared__ Tile<T> tile;
  // In place, later tiles overwrite this one as soon as they know its count.
  if (reads_values<Test> || in == out) {
    select_tiles<true>(tile, in, n, test, out, count, workspace);
  } else {
    select_tiles<false>(tile, in, n, test, out, count, workspace);
  }
}
