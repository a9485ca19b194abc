// <bit>.
#ifndef __KILN_BIT_H
#define __KILN_BIT_H
#if __cplusplus >= 202002L

#include <kiln-traits.h>

namespace std {
enum class endian { little = 1234, big = 4321, native = little };

template <class To, class From>
__KILN_FUNCTION To bit_cast(const From& from) noexcept {
  return __builtin_bit_cast(To, from);
}

template <class T>
constexpr enable_if_t<is_unsigned_v<T>, int> __bits_in = 8 * sizeof(T);

// The intrinsics are no constant expressions.
template <class T>
__KILN_FUNCTION int popcount(T x) noexcept {
  if (!__builtin_is_constant_evaluated()) return __bits_in<T> > 32 ? __popcll(x) : __popc(x);
  return x == 0 ? 0 : 1 + std::popcount(T(x & (x - 1)));
}
template <class T>
__KILN_FUNCTION int bit_width(T x) noexcept {
  if (!__builtin_is_constant_evaluated())
    return __bits_in<T> > 32 ? 64 - __clzll(x) : 32 - __clz(x);
  return x == 0 ? 0 : 1 + std::bit_width(T(x >> 1));
}
template <class T>
__KILN_FUNCTION int countl_zero(T x) noexcept {
  return __bits_in<T> - std::bit_width(x);
}
template <class T>
__KILN_FUNCTION int countl_one(T x) noexcept {
  return std::countl_zero(T(~x));
}
template <class T>
__KILN_FUNCTION int countr_zero(T x) noexcept {
  return std::popcount(T(~x & (x - 1)));
}
template <class T>
__KILN_FUNCTION int countr_one(T x) noexcept {
  return std::countr_zero(T(~x));
}
template <class T>
__KILN_FUNCTION bool has_single_bit(T x) noexcept {
  return std::popcount(x) == 1;
}
template <class T>
__KILN_FUNCTION T bit_floor(T x) noexcept {
  return x == 0 ? 0 : T(1) << (std::bit_width(x) - 1);
}
template <class T>
__KILN_FUNCTION T bit_ceil(T x) noexcept {
  return x <= 1 ? 1 : T(1) << std::bit_width(T(x - 1));
}
template <class T>
__KILN_FUNCTION T rotl(T x, int by) noexcept {
  constexpr unsigned mask = __bits_in<T> - 1;
  return x << (by & mask) | x >> (-unsigned(by) & mask);
}
template <class T>
__KILN_FUNCTION T rotr(T x, int by) noexcept {
  return std::rotl(x, -unsigned(by));
}
}  // namespace std

#endif
#endif
