// The little of <type_traits> that the primitives need; NVRTC has no light one. Not public.
#pragma once

#if __cplusplus < 201703L
#error "Kiln's device headers need C++17 or later. Drop the -std flag."
#endif

namespace kiln::detail {

template <class Left, class Right>
struct IsSame {
  enum : bool { value = false };
};

template <class Left>
struct IsSame<Left, Left> {
  enum : bool { value = true };
};

template <class Value, class... Choices>
__device__ constexpr bool is_one_of() {
  return (IsSame<Value, Choices>::value || ...);
}

template <class Value>
struct Identity {
  using Type = Value;
};

/// A parameter that takes no part in deducing Value, so that a plain `0` converts to it.
template <class Value>
using Converted = typename Identity<Value>::Type;

/// The bytes of `value` as the low bytes of a To, whose others are zero.
template <class To, class From>
__device__ To widen_bits(From value) {
  static_assert(sizeof(From) <= sizeof(To));
  To bits = 0;
  memcpy(&bits, &value, sizeof(From));
  return bits;
}

}  // namespace kiln::detail
