// Shuffles of any trivially copyable type. Not public.
#pragma once

#include <kiln/thread.cuh>

namespace kiln::detail {

enum : unsigned { full_mask = ~0U };

/// The lanes that exist. `__activemask()` would not do: it omits those that are merely behind.
__device__ inline unsigned warp_mask() {
  return full_mask >> (warp_size - lane_count());
}

/// Calls `action(warp_mask())`. A mask that is not a constant adds a convergence check to every
/// shuffle, so full warps get a copy of the code in which it is one.
template <class Action>
__device__ auto with_warp_mask(Action action) {
  return lane_count() == warp_size ? action(full_mask) : action(warp_mask());
}

/// Passes each 32-bit word of `value` through `exchange`, since a shuffle moves no more than that.
template <class Value, class Exchange>
__device__ Value exchange_words(Value value, Exchange exchange) {
  unsigned words[(sizeof(Value) + sizeof(unsigned) - 1) / sizeof(unsigned)] = {};
  memcpy(words, &value, sizeof(Value));
#pragma unroll
  for (unsigned& word : words) word = exchange(word);
  memcpy(&value, words, sizeof(Value));
  return value;
}

/// The `value` of lane `source`. Every lane in `mask` calls it, and `source` is one of them.
template <class Value>
__device__ Value shuffle(unsigned mask, Value value, unsigned source) {
  return detail::exchange_words(value,
                                [=](unsigned word) { return __shfl_sync(mask, word, source); });
}

/// The `value` of the lane `step` above; meaningless if `mask` lacks that lane.
template <class Value>
__device__ Value shuffle_down(unsigned mask, Value value, unsigned step) {
  return detail::exchange_words(value,
                                [=](unsigned word) { return __shfl_down_sync(mask, word, step); });
}

/// The `value` of the lane `step` below, or this lane's own if there is none.
template <class Value>
__device__ Value shuffle_up(unsigned mask, Value value, unsigned step) {
  return detail::exchange_words(value,
                                [=](unsigned word) { return __shfl_up_sync(mask, word, step); });
}

}  // namespace kiln::detail
