// Prefix scans over a warp.
#pragma once

#include <kiln/detail/shuffle.cuh>
#include <kiln/detail/traits.cuh>
#include <kiln/operators.cuh>
#include <kiln/thread.cuh>

namespace kiln {
namespace detail {

/// The inclusive scan of the first `count` lanes. The whole warp calls it; `op` never sees the
/// values of the other lanes.
template <class Value, class Op>
__device__ Value scan_lanes(Value value, Op op, unsigned count) {
  return detail::with_warp_mask([&](unsigned mask) {
#pragma unroll
    for (unsigned step = 1; step < warp_size; step *= 2) {
      const Value below = detail::shuffle_up(mask, value, step);
      if (lane_index() >= step && lane_index() < count) value = op(below, value);
    }
    return value;
  });
}

/// Turns an inclusive scan into an exclusive one that starts from `initial`.
template <class Value, class Op>
__device__ Value shift_scan(Value inclusive, Value initial, Op op) {
  const Value below =
      detail::with_warp_mask([&](unsigned mask) { return detail::shuffle_up(mask, inclusive, 1); });
  return lane_index() == 0 ? initial : op(initial, below);
}

}  // namespace detail

/// Combines the values of the lanes up to and including this one. If `total` is given, every lane
/// gets there the last lane's result.
///
/// Every thread of the warp must make the same call; a block's last warp may be partial. Value and
/// `op` are as for `warp_reduce`.
template <class Value, class Op>
__device__ Value warp_inclusive_scan(Value value, Op op,
                                     detail::Converted<Value>* total = nullptr) {
  value = detail::scan_lanes(value, op, lane_count());
  if (total != nullptr) {
    *total = detail::with_warp_mask(
        [&](unsigned mask) { return detail::shuffle(mask, value, lane_count() - 1); });
  }
  return value;
}

/// Combines `initial` and the values of the lanes below this one, so lane 0 gets `initial`.
/// Otherwise as `warp_inclusive_scan`: `total` covers every lane's value, and not `initial`.
template <class Value, class Op>
__device__ Value warp_exclusive_scan(Value value, detail::Converted<Value> initial, Op op,
                                     detail::Converted<Value>* total = nullptr) {
  return detail::shift_scan(kiln::warp_inclusive_scan(value, op, total), initial, op);
}

}  // namespace kiln
