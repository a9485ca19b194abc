// Reduction over a thread-block cluster, through distributed shared memory.
#pragma once

#include <kiln/block_reduce.cuh>
#include <kiln/cluster.cuh>
#include <kiln/detail/uninitialized.cuh>
#include <kiln/thread.cuh>
#include <kiln/warp_reduce.cuh>

namespace kiln {
namespace detail {

// `cluster_sync()` fences global memory too. Using it for both barriers of a reduction makes a long
// softmax 12% slower on an H100 than these two do.
#if KILN_HAS_CLUSTERS

/// Waits for the cluster, and publishes nothing.
__device__ inline void cluster_sync_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;\n\tbarrier.cluster.wait;" ::: "memory");
}

/// Waits for the cluster, and publishes each block's writes to its own shared memory.
__device__ inline void cluster_sync_shared() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208  // Older PTX has no such fence.
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  cluster_sync_relaxed();
#else
  cluster_sync();
#endif
}

#endif

/// Combines every block's copy of `*shared`, in rank order. A whole warp calls it, and only lane 0
/// gets the result. Each lane reads one peer, so that the slow remote reads overlap.
template <class Value, class Op>
__device__ Value reduce_peers(const Value* shared, Op op) {
  if (cluster_size() <= lane_count()) {
    const Value value = *kiln::cluster_peer(shared, ::min(lane_index(), cluster_size() - 1));
    return detail::reduce_to_first_lane(value, op, cluster_size());
  }
  // The warp is too small to have a lane for each.
  Value total = *kiln::cluster_peer(shared, 0);
#pragma unroll 1
  for (unsigned rank = 1; rank < cluster_size(); ++rank) {
    total = op(total, *kiln::cluster_peer(shared, rank));
  }
  return total;
}

}  // namespace detail

/// Combines one value from each thread of the cluster, in the order of `cluster_rank()` and then
/// `thread_rank()`, and gives them all the same result. Value and `op` are as for `warp_reduce`.
///
/// Every thread of the cluster must make the same call. It needs no barrier before or after: once
/// it returns, no peer is still reading, so the block may call it again or exit. It does not
/// publish the caller's other writes; `cluster_sync()` does.
template <class Value, class Op>
__device__ Value cluster_reduce(Value value, Op op) {
#if KILN_HAS_CLUSTERS
  __shared__ detail::Uninitialized<Value> partial;
  __shared__ detail::Uninitialized<Value> result;

  value = detail::reduce_to_first_thread(value, op);
  if (thread_rank() == 0) partial.get() = value;
  detail::cluster_sync_shared();

  if (warp_index() == 0) {
    value = detail::reduce_peers(&partial.get(), op);
    if (lane_index() == 0) result.get() = value;
  }
  __syncthreads();
  // Holds the block until its peers have read `partial`. Each peer arrives only after it has used
  // what it read, so this needs no fence.
  detail::cluster_sync_relaxed();
  return result.get();
#else
  return kiln::block_reduce(value, op);
#endif
}

}  // namespace kiln
