// Adds to `counts[v]` the number of times that `v` occurs, for each `v` below `bins`. Other values
// are not counted. The grid is one-dimensional. A block has whole warps, and must meet fewer than
// 2^32 values.
//
// An atomic in global memory is ten times slower than reading a value, so blocks count in their
// dynamic shared memory, and add that to `counts` at their end. There are two ways:
//
// - With a `slice`, a block holds that many bins of four bytes. If there are more, a team of
//   neighbouring blocks reads the same values, from the cache, and each counts its own slice. The
//   grid is a multiple of the team. That is faster than spreading the bins over a cluster's memory.
// - With a `slice` of 0 and 32 KiB, a block holds only the values that it meets first, which the
//   frequent ones will be among.

#include <kiln/atomic.cuh>
#include <kiln/lane_mask.cuh>
#include <kiln/match.cuh>

#include "numbers.cuh"
#include "stream_order.cuh"
#include "vectors.cuh"

enum : unsigned { all_lanes = ~0U, in_flight = 4 };

template <class T, class Visit>
__device__ void for_each_value(const Vector<T> (&batch)[in_flight], Visit visit) {
#pragma unroll
  for (const Vector<T>& vector : batch) {
#pragma unroll
    for (int i = 0; i < vector.size; ++i) visit(vector[i]);
  }
}

// Calls `add(value, times)` for a warp's vectors. Atomics on one address take turns, so where many
// values repeat, the lanes that hold one elect a lane to add it for all.
template <class T, class Add>
__device__ void count_batch(const Vector<T> (&batch)[in_flight], Add add) {
  const T first = batch[0][0];
  const bool is_skewed = __popc(__ballot_sync(all_lanes, first == batch[1][1])) >= 4;
  if (!is_skewed) {
    for_each_value(batch, [&](T value) { add(value, 1); });
    return;
  }

  bool is_constant = true;
  for_each_value(batch, [&](T value) { is_constant &= value == first; });
  const auto add_for_peers = [&](T value, unsigned times) {
    const unsigned peers = kiln::match_any(all_lanes, value);
    if ((peers & kiln::lanemask_lt()) == 0) add(value, times * __popc(peers));
  };
  if (__all_sync(all_lanes, is_constant)) {
    add_for_peers(first, in_flight * Vector<T>::size);
  } else {
    for_each_value(batch, [&](T value) { add_for_peers(value, 1); });
  }
}

template <class T, class Add>
__device__ void count_share(const T* in, size_t n, unsigned team, unsigned teams, Add add) {
  const Split<T> array(in, n);
  const unsigned threads = kiln::block_size();
  const size_t stretch = threads * in_flight;
  size_t first = team * stretch;
  for (; first + stretch <= array.vectors; first += teams * stretch) {
    Vector<T> batch[in_flight];
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i)
      batch[i] = load(array.body + first + i * threads + kiln::thread_rank());
    count_batch(batch, add);
  }

  // One team meets the stretch that is cut short, and takes the edges too.
  if (first > array.vectors) return;
  for (size_t i = array.of_vector(first) + kiln::thread_rank(); i < n; i += threads) add(in[i], 1);
  for (unsigned i = kiln::thread_rank(); i < array.head; i += threads) add(in[i], 1);
}

__device__ inline void clear_shared(unsigned* words, unsigned count) {
  for (unsigned i = kiln::thread_rank(); i < count; i += kiln::block_size()) words[i] = 0;
  __syncthreads();
}

template <class T>
__device__ void count_in_slices(const T* in, size_t n, unsigned long long* counts, unsigned bins,
                                unsigned slice, unsigned* own_counts) {
  const unsigned team_size = (bins + slice - 1) / slice;
  const unsigned first_bin = blockIdx.x % team_size * slice;
  const unsigned own_bins = min(slice, bins - first_bin);
  if (gridDim.x % team_size != 0) __trap();
  clear_shared(own_counts, own_bins);

  count_share(in, n, blockIdx.x / team_size, gridDim.x / team_size, [&](T value, unsigned times) {
    // Unsigned, so that whatever lies below the slice wraps to beyond it.
    const auto bin = typename Number<decltype(+value)>::Sum(value) - first_bin;
    if (bin < own_bins) atomicAdd(own_counts + bin, times);
  });
  __syncthreads();

  for (unsigned i = kiln::thread_rank(); i < own_bins; i += kiln::block_size()) {
    if (own_counts[i] != 0) kiln::atomic_add(counts + first_bin + i, own_counts[i]);
  }
}

template <class T>
__device__ void count_first_comers(const T* in, size_t n, unsigned long long* counts, size_t bins,
                                   unsigned* own_counts) {
  constexpr unsigned places = 4096;
  unsigned* const owners = own_counts + places;  // 0 while a place is free.
  clear_shared(own_counts, 2 * places);

  count_share(in, n, blockIdx.x, gridDim.x, [&](T value, unsigned times) {
    const auto bin = static_cast<size_t>(int64{value});
    if (bin >= bins) return;
    const unsigned claim = bin / places + 1;
    const unsigned owner = atomicCAS(owners + bin % places, 0, claim);
    if (owner == 0 || owner == claim) {
      atomicAdd(own_counts + bin % places, times);
    } else {
      kiln::atomic_add(counts + bin, times);
    }
  });
  __syncthreads();

  for (unsigned i = kiln::thread_rank(); i < places; i += kiln::block_size()) {
    if (owners[i] != 0)
      kiln::atomic_add(counts + size_t{owners[i] - 1} * places + i, own_counts[i]);
  }
}

template <class T>
__global__ void __launch_bounds__(1024, 1)
    histogram(const T* in, size_t n, unsigned long long* counts, size_t bins, unsigned slice) {
  extern __shared__ unsigned shared[];
  require_flat_grid();
  wait_for_earlier_kernel();
  if (bins == 0) return;
  if (slice > 0) {
    count_in_slices(in, n, counts, bins, slice, shared);
  } else {
    count_first_comers(in, n, counts, bins, shared);
  }
}
