// Adds to `counts[v]` the number of times that `v` occurs, for each `v` below `bins`. Other values
// are not counted.
//
// A block counts in its dynamic shared memory, which holds `slice` bins of four bytes, and adds
// those to `counts` at its end. With more bins than that, a team of neighbouring blocks reads the
// same values, from the cache, and each counts a slice of its own; the grid is then a multiple of
// the team. With a `slice` of 0, every value goes straight to `counts`. A block has whole warps,
// and must meet fewer than 2^32 values.

#include <kiln/atomic.cuh>
#include <kiln/cluster.cuh>
#include <kiln/lane_mask.cuh>
#include <kiln/match.cuh>

#include "numbers.cuh"
#include "vectors.cuh"

enum : unsigned { all_lanes = ~0U, in_flight = 4 };

#ifndef SKEW
#define SKEW 4
#endif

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
  const bool is_skewed = __popc(__ballot_sync(all_lanes, first == batch[1][1])) >= SKEW;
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
  unsigned round = 0;
  for (; first + stretch <= array.vectors; first += teams * stretch) {
    Vector<T> batch[in_flight];
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i)
      batch[i] = load(array.body + first + i * threads + kiln::thread_rank());
    count_batch(batch, add);
#ifdef PACE
    if (kiln::cluster_size() > 1 && ++round % PACE == 0) kiln::cluster_sync();
#endif
  }

  // One team meets the stretch that is cut short, and takes the edges too.
  if (first > array.vectors) return;
  for (size_t i = array.of_vector(first) + kiln::thread_rank(); i < n; i += threads) add(in[i], 1);
  for (unsigned i = kiln::thread_rank(); i < array.head; i += threads) add(in[i], 1);
}

template <class T>
__global__ void __launch_bounds__(1024, 1)
    histogram(const T* in, size_t n, unsigned long long* counts, size_t bins, unsigned slice) {
  // A negative value turns into one beyond every bin.
  const auto bin_of = [](T value) { return static_cast<unsigned long long>(int64{value}); };
  if (slice == 0) {
    count_share(in, n, blockIdx.x, gridDim.x, [&](T value, unsigned times) {
      if (bin_of(value) < bins) kiln::atomic_add(counts + bin_of(value), times);
    });
    return;
  }

  extern __shared__ unsigned own_counts[];
#ifdef DSM
  {
    for (unsigned i = kiln::thread_rank(); i < slice; i += kiln::block_size()) own_counts[i] = 0;
    kiln::cluster_sync();
    const unsigned shift = 31 - __clz(slice);
    count_share(in, n, blockIdx.x, gridDim.x, [&](T value, unsigned times) {
      if (bin_of(value) < bins)
        atomicAdd(kiln::cluster_peer(own_counts + (value & (slice - 1)), value >> shift), times);
    });
    kiln::cluster_sync();
    for (unsigned i = kiln::thread_rank(); i < slice; i += kiln::block_size())
      if (own_counts[i] != 0)
        kiln::atomic_add(counts + kiln::cluster_rank() * slice + i, own_counts[i]);
    return;
  }
#endif
  const unsigned team_size = (unsigned(bins) + slice - 1) / slice;
  const unsigned first_bin = blockIdx.x % team_size * slice;
  const unsigned own_bins = min(slice, unsigned(bins) - first_bin);
  if (gridDim.x % team_size != 0) __trap();
  for (unsigned i = kiln::thread_rank(); i < own_bins; i += kiln::block_size()) own_counts[i] = 0;
  __syncthreads();

  count_share(in, n, blockIdx.x / team_size, gridDim.x / team_size, [&](T value, unsigned times) {
    const auto bin = typename Number<decltype(+value)>::Sum(value) - first_bin;
    if (bin < own_bins) atomicAdd(own_counts + bin, times);
  });
  __syncthreads();

  for (unsigned i = kiln::thread_rank(); i < own_bins; i += kiln::block_size()) {
    if (own_counts[i] != 0) kiln::atomic_add(counts + first_bin + i, own_counts[i]);
  }
}
