// What <complex> has as constexpr, laid out as libstdc++'s is.
#ifndef __KILN_COMPLEX_H
#define __KILN_COMPLEX_H

#include <cmath>

#include <kiln-traits.h>

namespace std {
template <class From, class To>
constexpr bool __widens = (is_same_v<From, float> && is_same_v<To, double>) ||
                          (__is_among<From, float, double> && is_same_v<To, long double>);

template <class T>
class complex {
  T __real;
  T __imaginary;

 public:
  using value_type = T;
  __KILN_FUNCTION complex(T re = T(), T im = T()) : __real(re), __imaginary(im) {}
  // One of a floating-point type converts only from another such, and narrows only explicitly.
  template <class U, enable_if_t<!is_floating_point_v<T> || __widens<U, T>, int> = 0>
  __KILN_FUNCTION complex(const complex<U>& other)
      : __real(other.real()), __imaginary(other.imag()) {}
  template <class U, enable_if_t<__widens<T, U>, long> = 0>
  __KILN_FUNCTION explicit complex(const complex<U>& other)
      : __real(other.real()), __imaginary(other.imag()) {}
  template <class U>
  __KILN_FUNCTION complex& operator=(const complex<U>& other) {
    return *this = complex(other.real(), other.imag());
  }
  __KILN_FUNCTION T real() const { return __real; }
  __KILN_FUNCTION T imag() const { return __imaginary; }
  __KILN_FUNCTION void real(T value) { __real = value; }
  __KILN_FUNCTION void imag(T value) { __imaginary = value; }

#define __KILN_ASSIGNMENT(op)                                                         \
  __KILN_FUNCTION complex& operator op##=(const T & b) { return *this = *this op b; } \
  template <class U>                                                                  \
  __KILN_FUNCTION complex& operator op##=(const complex<U>& b) {                      \
    return *this = *this op complex(b.real(), b.imag());                              \
  }
  __KILN_ASSIGNMENT(+)
  __KILN_ASSIGNMENT(-)
  __KILN_ASSIGNMENT(*)
  __KILN_ASSIGNMENT(/)
};

template <class T>
__KILN_FUNCTION T real(const complex<T>& z) {
  return z.real();
}
template <class T>
__KILN_FUNCTION T imag(const complex<T>& z) {
  return z.imag();
}
template <class T>
__KILN_FUNCTION T norm(const complex<T>& z) {
  return z.real() * z.real() + z.imag() * z.imag();
}
template <class T>
__KILN_FUNCTION complex<T> conj(const complex<T>& z) {
  return {z.real(), -z.imag()};
}
template <class T>
__KILN_FUNCTION complex<T> operator+(const complex<T>& z) {
  return z;
}
template <class T>
__KILN_FUNCTION complex<T> operator-(const complex<T>& z) {
  return {-z.real(), -z.imag()};
}

// Smith's method, since the norm of `b` may overflow where the quotient does not.
template <class T>
__KILN_FUNCTION complex<T> __quotient(T a, T b, T c, T d) {
  if ((c < 0 ? -c : c) < (d < 0 ? -d : d)) {
    const T ratio = c / d;
    return {(a * ratio + b) / (c * ratio + d), (b * ratio - a) / (c * ratio + d)};
  }
  const T ratio = d / c;
  return {(a + b * ratio) / (c + d * ratio), (b - a * ratio) / (c + d * ratio)};
}

// The operands are a + bi and c + di. Each result is in parentheses.
#define __KILN_COMPLEX_OPERATOR(Result, op, of_both, with_real, of_real)         \
  template <class T>                                                             \
  __KILN_FUNCTION Result operator op(const complex<T>& x, const complex<T>& y) { \
    const T a = x.real(), b = x.imag(), c = y.real(), d = y.imag();              \
    return Result of_both;                                                       \
  }                                                                              \
  template <class T>                                                             \
  __KILN_FUNCTION Result operator op(const complex<T>& x, const T& c) {          \
    const T a = x.real(), b = x.imag();                                          \
    return Result with_real;                                                     \
  }                                                                              \
  template <class T>                                                             \
  __KILN_FUNCTION Result operator op(const T& a, const complex<T>& y) {          \
    const T c = y.real(), d = y.imag();                                          \
    return Result of_real;                                                       \
  }
// clang-format off
__KILN_COMPLEX_OPERATOR(complex<T>, +, (a + c, b + d), (a + c, b), (a + c, d))
__KILN_COMPLEX_OPERATOR(complex<T>, -, (a - c, b - d), (a - c, b), (a - c, -d))
__KILN_COMPLEX_OPERATOR(complex<T>, *, (a * c - b * d, a * d + b * c), (a * c, b * c),
                        (a * c, a * d))
__KILN_COMPLEX_OPERATOR(complex<T>, /, (std::__quotient(a, b, c, d)), (a / c, b / c),
                        (std::__quotient(a, T(), c, d)))
__KILN_COMPLEX_OPERATOR(bool, ==, (a == c && b == d), (a == c && b == 0), (a == c && d == 0))
__KILN_COMPLEX_OPERATOR(bool, !=, (a != c || b != d), (a != c || b != 0), (a != c || d != 0))
// clang-format on
}  // namespace std

#endif
