// Prefix scans over a thread block.
#pragma once

#include <kiln/detail/traits.cuh>
#include <kiln/detail/uninitialized.cuh>
#include <kiln/thread.cuh>
#include <kiln/warp_scan.cuh>

namespace kiln {
namespace detail {

/// Takes each warp's inclusive scan, and returns the inclusive scan of the warps' totals, which
/// stays valid until the block's next barrier.
template <class Value, class Op>
__device__ Uninitialized<Value>* scan_warps(Value in_warp, Op op) {
  // Two arrays, so that each barrier also keeps one of them from the next call's writes.
  __shared__ Uninitialized<Value> totals[warp_size];  // A block has at most 32 warps.
  __shared__ Uninitialized<Value> scanned[warp_size];

  if (lane_index() == lane_count() - 1) totals[warp_index()].get() = in_warp;
  __syncthreads();

  // The first warp has a lane for each total: it is full whenever there is a second.
  if (warp_index() == 0) {
    const bool has_total = lane_index() < warp_count();
    const Value sum =
        detail::scan_lanes(has_total ? totals[lane_index()].get() : in_warp, op, warp_count());
    if (has_total) scanned[lane_index()].get() = sum;
  }
  __syncthreads();
  return scanned;
}

}  // namespace detail

/// Combines the values of the threads up to and including this one, in the order of
/// `thread_rank()`. If `total` is given, every thread gets there all the block's values combined.
/// Value and `op` are as for `warp_reduce`.
///
/// Every thread of the block must make the same call; the block may have any size and shape. It
/// brings its own static shared memory, and calls may follow each other with no barrier between.
template <class Value, class Op>
__device__ Value block_inclusive_scan(Value value, Op op,
                                      detail::Converted<Value>* total = nullptr) {
  value = kiln::warp_inclusive_scan(value, op);
  auto* const warps = detail::scan_warps(value, op);
  if (total != nullptr) *total = warps[warp_count() - 1].get();
  return warp_index() == 0 ? value : op(warps[warp_index() - 1].get(), value);
}

/// Combines `initial` and the values of the threads before this one, so thread 0 gets `initial`.
/// Otherwise as `block_inclusive_scan`: `total` covers every thread's value, and not `initial`.
template <class Value, class Op>
__device__ Value block_exclusive_scan(Value value, detail::Converted<Value> initial, Op op,
                                      detail::Converted<Value>* total = nullptr) {
  value = kiln::warp_inclusive_scan(value, op);
  auto* const warps = detail::scan_warps(value, op);
  if (total != nullptr) *total = warps[warp_count() - 1].get();
  if (warp_index() != 0) initial = op(initial, warps[warp_index() - 1].get());
  return detail::shift_scan(value, initial, op);
}

}  // namespace kiln
