// Finding the lanes of a warp that hold the same value.
#pragma once

#include <kiln/detail/shuffle.cuh>
#include <kiln/detail/traits.cuh>

#ifndef KILN_HAS_WARP_MATCH
#error "KILN_HAS_WARP_MATCH is not defined. Compile with Kiln, or define it as 0 or 1."
#endif

namespace kiln {
namespace detail {

template <class Bits>
__device__ unsigned match_bits(unsigned mask, Bits bits) {
#if KILN_HAS_WARP_MATCH
  return __match_any_sync(mask, bits);
#else
  // A round for each distinct value. Lanes that have their answer stay, as the others wait on them.
  unsigned peers = 0;
  for (unsigned left = mask; left != 0;) {
    const bool same = detail::shuffle(mask, bits, __ffs(left) - 1) == bits;
    // Before sm_70 a ballot also counts active lanes outside the mask.
    const unsigned group = __ballot_sync(mask, same) & mask;
    if (same) peers = group;
    left &= ~group;
  }
  return peers;
#endif
}

}  // namespace detail

/// The lanes of `mask` whose `value` has the same bits as this lane's, this lane included. So 0.0
/// and -0.0 differ, and a NaN matches itself. Value has at most 8 bytes, and no padding.
///
/// As for `__match_any_sync`, `mask` holds the calling lane, and every lane in it makes the call
/// with the same mask.
template <class Value>
__device__ unsigned match_any(unsigned mask, Value value) {
  static_assert(sizeof(Value) <= 8,
                "kiln::match_any compares at most 8 bytes. Match a key instead.");
  if constexpr (sizeof(Value) <= sizeof(unsigned)) {
    return detail::match_bits(mask, detail::widen_bits<unsigned>(value));
  } else {
    return detail::match_bits(mask, detail::widen_bits<unsigned long long>(value));
  }
}

/// The same among all the threads of the warp, which may be partial. Every one must make the call.
template <class Value>
__device__ unsigned match_any(Value value) {
  return detail::with_warp_mask([&](unsigned mask) { return kiln::match_any(mask, value); });
}

}  // namespace kiln
