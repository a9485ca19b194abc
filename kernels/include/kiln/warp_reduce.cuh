// Reduction over a warp.
#pragma once

#include <kiln/detail/shuffle.cuh>
#include <kiln/detail/traits.cuh>
#include <kiln/operators.cuh>
#include <kiln/thread.cuh>

#ifndef KILN_HAS_WARP_REDUCE
#error "KILN_HAS_WARP_REDUCE is not defined. Compile with Kiln, or define it as 0 or 1."
#endif

namespace kiln {
namespace detail {

template <class Value, class Op>
__device__ constexpr bool has_redux() {
  return KILN_HAS_WARP_REDUCE && is_one_of<Value, int, unsigned>() &&
         is_one_of<Op, Sum, Min, Max>();
}

/// Combines the values of the whole warp in one instruction. Only if `has_redux<Value, Op>()`.
template <class Value, class Op>
__device__ Value redux(Value value, Op) {
  // The intrinsics depend on Value, so a target that lacks them never looks them up.
  return detail::with_warp_mask([=](unsigned mask) {
    if constexpr (is_one_of<Op, Sum>()) {
      return __reduce_add_sync(mask, value);
    } else if constexpr (is_one_of<Op, Min>()) {
      return __reduce_min_sync(mask, value);
    } else {
      return __reduce_max_sync(mask, value);
    }
  });
}

/// The value that leaves any other unchanged under an operator that `redux` takes.
template <class Value, class Op>
__device__ constexpr Value redux_identity() {
  constexpr unsigned lowest = is_one_of<Value, int>() ? 1U << 31 : 0;
  return static_cast<Value>(is_one_of<Op, Sum>() ? 0 : is_one_of<Op, Max>() ? lowest : ~lowest);
}

/// Lanes without a partner sit a step out, so `op` needs no identity.
template <class Value, class Op>
__device__ Value shuffle_to_first_lane(Value value, Op op, unsigned count) {
  const auto fold = [&](unsigned mask, unsigned step) {
    const Value other = detail::shuffle_down(mask, value, step);
    if (lane_index() + step < count) value = op(value, other);
  };
  // As `with_warp_mask`, but only the full warp's loop is worth unrolling.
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

/// Combines the values of the first `count` lanes, in order. The whole warp calls it, and only
/// lane 0 is sure to get the result.
template <class Value, class Op>
__device__ Value reduce_to_first_lane(Value value, Op op, unsigned count) {
  if constexpr (has_redux<Value, Op>()) {
    return detail::redux(lane_index() < count ? value : redux_identity<Value, Op>(), op);
  } else {
    return detail::shuffle_to_first_lane(value, op, count);
  }
}

}  // namespace detail

/// Combines one value from each thread of the warp, and gives them all the same result.
///
/// Every thread of the warp must make the same call; a block's last warp may be partial. Value is
/// trivially copyable. `op` is associative and need not commute: values are combined in lane order,
/// with a grouping that is the same on every run. It may be called more often than the result
/// needs, so it must have no side effects.
template <class Value, class Op>
__device__ Value warp_reduce(Value value, Op op) {
  if constexpr (detail::has_redux<Value, Op>()) {
    return detail::redux(value, op);
  } else {
    // A butterfly would save the broadcast, but needs a full warp and an `op` that commutes
    // exactly.
    value = detail::shuffle_to_first_lane(value, op, lane_count());
    return detail::with_warp_mask([&](unsigned mask) { return detail::shuffle(mask, value, 0); });
  }
}

}  // namespace kiln
