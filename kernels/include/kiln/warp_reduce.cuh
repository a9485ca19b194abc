// Reduction over a warp.
#pragma once

#include <kiln/detail/shuffle.cuh>
#include <kiln/operators.cuh>
#include <kiln/thread.cuh>

namespace kiln {
namespace detail {

/// Combines the values of the first `count` lanes, in order. The whole warp calls it, and only
/// lane 0 gets the result. Lanes without a partner sit a step out, so `op` needs no identity.
template <class T, class Op>
__device__ T reduce_to_first_lane(T value, Op op, unsigned count) {
  const auto fold = [&](unsigned mask, unsigned step) {
    const T other = shuffle_down(mask, value, step);
    if (lane_index() + step < count) value = op(value, other);
  };
  // A mask that is not a constant adds a convergence check to every shuffle.
  if (lane_count() == warp_size) {
#pragma unroll
    for (unsigned step = 1; step < warp_size; step *= 2) {
      if (step < count) fold(full_mask, step);
    }
  } else {
#pragma unroll 1
    for (unsigned step = 1; step < count; step *= 2) fold(warp_mask(), step);
  }
  return value;
}

}  // namespace detail

/// Combines one value from each thread of the warp, and gives them all the same result.
///
/// Every thread of the warp must make the same call; a block's last warp may be partial. T is
/// trivially copyable. `op` is associative and need not commute: values are combined in lane order,
/// with a grouping that is the same on every run. It may be called more often than the result
/// needs, so it must have no side effects.
template <class T, class Op>
__device__ T warp_reduce(T value, Op op) {
  // A butterfly would save the broadcast, but needs a full warp and an `op` that commutes exactly.
  value = detail::reduce_to_first_lane(value, op, lane_count());
  if (lane_count() == warp_size) return detail::shuffle(detail::full_mask, value, 0);
  return detail::shuffle(detail::warp_mask(), value, 0);
}

}  // namespace kiln
