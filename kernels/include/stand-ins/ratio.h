// <ratio>.
#ifndef __KILN_RATIO_H
#define __KILN_RATIO_H

#include <cstdint>

#include <kiln-traits.h>

namespace std {
__KILN_FUNCTION intmax_t __divisor(intmax_t a, intmax_t b) {
  return b != 0 ? __divisor(b, a % b) : a < 0 ? -a : a;
}

template <intmax_t N, intmax_t D = 1>
struct ratio {
  static constexpr intmax_t num = (D < 0 ? -N : N) / __divisor(N, D);
  static constexpr intmax_t den = (D < 0 ? -D : D) / __divisor(N, D);
  using type = ratio<num, den>;
};
template <class A, class B>
using ratio_add = typename ratio<A::num * B::den + B::num * A::den, A::den * B::den>::type;
template <class A, class B>
using ratio_subtract = ratio_add<A, ratio<-B::num, B::den>>;
template <class A, class B>
using ratio_multiply = typename ratio<A::num * B::num, A::den * B::den>::type;
template <class A, class B>
using ratio_divide = ratio_multiply<A, ratio<B::den, B::num>>;

#define __KILN_RATIO_COMPARISON(name, op)                         \
  template <class A, class B>                                     \
  constexpr bool name##_v = (A::num * B::den op B::num * A::den); \
  template <class A, class B>                                     \
  struct name : bool_constant<name##_v<A, B>> {};
__KILN_RATIO_COMPARISON(ratio_equal, ==)
__KILN_RATIO_COMPARISON(ratio_not_equal, !=)
__KILN_RATIO_COMPARISON(ratio_less, <)
__KILN_RATIO_COMPARISON(ratio_less_equal, <=)
__KILN_RATIO_COMPARISON(ratio_greater, >)
__KILN_RATIO_COMPARISON(ratio_greater_equal, >=)

using deci = ratio<1, 10>;
using deca = ratio<10>;
using centi = ratio<1, 100>;
using hecto = ratio<100>;
using milli = ratio<1, 1000>;
using kilo = ratio<1000>;
using micro = ratio<1, 1000000>;
using mega = ratio<1000000>;
using nano = ratio<1, 1000000000>;
using giga = ratio<1000000000>;
using pico = ratio<1, 1000000000000>;
using tera = ratio<1000000000000>;
}  // namespace std

#endif
