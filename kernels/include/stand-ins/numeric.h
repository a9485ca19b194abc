// What <numeric> has as constexpr.
#ifndef __KILN_NUMERIC_H
#define __KILN_NUMERIC_H
#if __cplusplus >= 201703L

#include <kiln-traits.h>

namespace std {
template <class A, class B, class T = common_type_t<A, B>>
__KILN_FUNCTION T gcd(A a, B b) {
  T x = a > 0 ? T(a) : T() - T(a);
  T y = b > 0 ? T(b) : T() - T(b);
  while (y != 0) {
    const T rest = x % y;
    x = y;
    y = rest;
  }
  return x;
}
template <class A, class B, class T = common_type_t<A, B>>
__KILN_FUNCTION T lcm(A a, B b) {
  return a == 0 || b == 0 ? T() : std::gcd(a, A()) / std::gcd(a, b) * std::gcd(b, B());
}

#if __cplusplus >= 202002L
template <class I, class T, class F>
__KILN_FUNCTION T accumulate(I first, I last, T sum, F add) {
  for (; first != last; ++first) sum = add(static_cast<T&&>(sum), *first);
  return sum;
}
template <class I, class T>
__KILN_FUNCTION T accumulate(I first, I last, T sum) {
  for (; first != last; ++first) sum = sum + *first;
  return sum;
}
template <class I, class J, class T>
__KILN_FUNCTION T inner_product(I first, I last, J other, T sum) {
  for (; first != last; ++first, ++other) sum = sum + *first * *other;
  return sum;
}
template <class I, class T>
__KILN_FUNCTION void iota(I first, I last, T value) {
  for (; first != last; ++first, ++value) *first = value;
}
#endif
}  // namespace std

#endif
#endif
