// The little of <type_traits> that the primitives need; NVRTC has no light one. Not public.
#pragma once

namespace kiln::detail {

template <class A, class B>
struct IsSame {
  enum : bool { value = false };
};

template <class A>
struct IsSame<A, A> {
  enum : bool { value = true };
};

template <class T, class... Choices>
__device__ constexpr bool is_one_of() {
  return (IsSame<T, Choices>::value || ...);
}

template <class T>
struct Identity {
  using Type = T;
};

/// A parameter that takes no part in deducing T, so that a plain `0` converts to it.
template <class T>
using Converted = typename Identity<T>::Type;

/// The bytes of `value` as the low bytes of a To, whose others are zero.
template <class To, class From>
__device__ To widen_bits(From value) {
  static_assert(sizeof(From) <= sizeof(To));
  To bits = 0;
  memcpy(&bits, &value, sizeof(From));
  return bits;
}

}  // namespace kiln::detail
