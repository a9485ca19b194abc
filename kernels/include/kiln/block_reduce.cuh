// Reduction over a thread block.
#pragma once

#include <kiln/detail/uninitialized.cuh>
#include <kiln/thread.cuh>
#include <kiln/warp_reduce.cuh>

namespace kiln {
namespace detail {

/// Combines the block's values; only thread 0 gets the result. The first warp may still be reading
/// `partials` when the others return, so the block must pass a barrier before the next call.
template <class Value, class Op>
__device__ Value reduce_to_first_thread(Value value, Op op) {
  __shared__ Uninitialized<Value> partials[warp_size];  // A block has at most 32 warps.

  value = detail::reduce_to_first_lane(value, op, lane_count());
  if (lane_index() == 0) partials[warp_index()].get() = value;
  __syncthreads();

  // The first warp has a lane for each partial: it is full whenever there is a second.
  if (warp_index() == 0) {
    if (lane_index() < warp_count()) value = partials[lane_index()].get();
    value = detail::reduce_to_first_lane(value, op, warp_count());
  }
  return value;
}

}  // namespace detail

/// Combines one value from each thread of the block, in the order of `thread_rank()`, and gives
/// them all the same result. Value and `op` are as for `warp_reduce`.
///
/// Every thread of the block must make the same call; the block may have any size and shape. It
/// brings its own static shared memory, and calls may follow each other with no barrier between.
template <class Value, class Op>
__device__ Value block_reduce(Value value, Op op) {
  __shared__ detail::Uninitialized<Value> result;

  // The barrier in here also keeps this write behind the previous call's reads.
  value = detail::reduce_to_first_thread(value, op);
  if (thread_rank() == 0) result.get() = value;
  __syncthreads();
  return result.get();
}

}  // namespace kiln
