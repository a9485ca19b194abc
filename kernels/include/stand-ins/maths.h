// <cmath>. NVRTC has the functions built in, for float and for double.
#ifndef __KILN_MATHS_H
#define __KILN_MATHS_H

#include <cstdlib>

// Unless the source has its own, as CUTLASS does.
#ifndef __KILN_OWN_FP_NAN
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN FP_ILOGB0
#endif

extern "C++" {
// Integer and mixed arguments are taken as double, as on the host.
namespace __kiln {
template <class T>
struct as_double {};
#define __KILN_AS_DOUBLE(T) \
  template <>               \
  struct as_double<T> {     \
    typedef double type;    \
  };
#define __KILN_BOTH_AS_DOUBLE(T) __KILN_AS_DOUBLE(signed T) __KILN_AS_DOUBLE(unsigned T)
__KILN_AS_DOUBLE(bool)
__KILN_AS_DOUBLE(char)
__KILN_AS_DOUBLE(float)
__KILN_AS_DOUBLE(double)
__KILN_BOTH_AS_DOUBLE(char)
__KILN_BOTH_AS_DOUBLE(short)
__KILN_BOTH_AS_DOUBLE(int)
__KILN_BOTH_AS_DOUBLE(long)
__KILN_BOTH_AS_DOUBLE(long long)
}  // namespace __kiln
#define __KILN_IN_STD(name) \
  namespace std {           \
  using ::name;             \
  using ::name##f;          \
  }
#define __KILN_UNARY(name)                                          \
  template <class T, class D = typename __kiln::as_double<T>::type> \
  __device__ auto name(T x) -> decltype(name(0.0)) {                \
    return name(D(x));                                              \
  }                                                                 \
  __KILN_IN_STD(name)
#define __KILN_BINARY(name)                                                  \
  template <class T, class U, class D = typename __kiln::as_double<T>::type, \
            class = typename __kiln::as_double<U>::type>                     \
  __device__ D name(T x, U y) {                                              \
    return name(D(x), D(y));                                                 \
  }                                                                          \
  __KILN_IN_STD(name)

// clang-format off
__KILN_UNARY(acos) __KILN_UNARY(acosh) __KILN_UNARY(asin) __KILN_UNARY(asinh)
__KILN_UNARY(atan) __KILN_UNARY(atanh) __KILN_UNARY(cbrt) __KILN_UNARY(ceil)
__KILN_UNARY(cos) __KILN_UNARY(cosh) __KILN_UNARY(erf) __KILN_UNARY(erfc)
__KILN_UNARY(exp) __KILN_UNARY(exp2) __KILN_UNARY(expm1) __KILN_UNARY(fabs)
__KILN_UNARY(floor) __KILN_UNARY(ilogb) __KILN_UNARY(lgamma) __KILN_UNARY(llrint)
__KILN_UNARY(llround) __KILN_UNARY(log) __KILN_UNARY(log10) __KILN_UNARY(log1p)
__KILN_UNARY(log2) __KILN_UNARY(logb) __KILN_UNARY(lrint) __KILN_UNARY(lround)
__KILN_UNARY(nearbyint) __KILN_UNARY(rint) __KILN_UNARY(round) __KILN_UNARY(sin)
__KILN_UNARY(sinh) __KILN_UNARY(sqrt) __KILN_UNARY(tan) __KILN_UNARY(tanh)
__KILN_UNARY(tgamma) __KILN_UNARY(trunc)
__KILN_BINARY(atan2) __KILN_BINARY(copysign) __KILN_BINARY(fdim) __KILN_BINARY(fmax)
__KILN_BINARY(fmin) __KILN_BINARY(fmod) __KILN_BINARY(hypot) __KILN_BINARY(nextafter)
__KILN_BINARY(remainder)

namespace __kiln {
// The type that the arguments are worked on in: float only if all are.
template <class... T> struct real { typedef double type; };
template <> struct real<> { typedef float type; };
template <class... T> struct real<float, T...> : real<T...> {};
template <class... T> struct numbers {};
template <class... T> using all_numbers = numbers<typename as_double<T>::type...>;
}  // namespace __kiln

#define __KILN_WITH_EXPONENT(name, Exponent)                         \
  template <class T, class D = typename __kiln::as_double<T>::type>  \
  __device__ D name(T x, Exponent n) { return name(D(x), n); }       \
  __KILN_IN_STD(name)
__KILN_WITH_EXPONENT(ldexp, int) __KILN_WITH_EXPONENT(frexp, int*)
__KILN_WITH_EXPONENT(scalbn, int) __KILN_WITH_EXPONENT(scalbln, long)

template <class A, class B, class C, class = __kiln::all_numbers<A, B, C>>
__device__ double fma(A a, B b, C c) { return fma(double(a), double(b), double(c)); }
__KILN_IN_STD(fma) __KILN_IN_STD(modf) __KILN_IN_STD(nan) __KILN_IN_STD(remquo)

// NVRTC's pow(float, int) gives a float and its tests give an int, so std has its own.
namespace __kiln {
template <class T, class U, class = all_numbers<T, U>>
__device__ double pow(T x, U y) { return ::pow(double(x), double(y)); }
}  // namespace __kiln
using __kiln::pow;

#define __KILN_TEST(name)                                                       \
  namespace __kiln {                                                            \
  template <class T, class = all_numbers<T>>                                    \
  __device__ bool name(T x) { return ::name(typename real<T>::type(x)); }       \
  }                                                                             \
  using __kiln::name;                                                           \
  namespace std { using __kiln::name; }
__KILN_TEST(isfinite) __KILN_TEST(isinf) __KILN_TEST(isnan) __KILN_TEST(signbit)

#define __KILN_ORDER(name, result)                                              \
  template <class T, class U, class = __kiln::all_numbers<T, U>>                \
  __device__ constexpr bool name(T a, U b) { return result; }                   \
  namespace std { using ::name; }
__KILN_ORDER(isgreater, a > b) __KILN_ORDER(isgreaterequal, a >= b)
__KILN_ORDER(isless, a < b) __KILN_ORDER(islessequal, a <= b)
__KILN_ORDER(islessgreater, a < b || a > b) __KILN_ORDER(isunordered, a != a || b != b)
    // clang-format on

    template <class T, class = __kiln::all_numbers<T>>
    __device__ int fpclassify(T x) {
  enum { not_a_number, infinite, zero, subnormal, normal };
  if (!__kiln::isfinite(x)) return __kiln::isnan(x) ? not_a_number : infinite;
  if (x == 0) return zero;
  const T least = sizeof(T) == sizeof(float) ? 1.1754943508222875e-38 : 2.2250738585072014e-308;
  return fabs(x) < least ? subnormal : normal;
}
template <class T, class = __kiln::all_numbers<T>>
__device__ bool isnormal(T x) {
  return fpclassify(x) == fpclassify(1.0);
}

namespace std {
typedef float float_t;
typedef double double_t;
using ::fpclassify;
using ::isnormal;
using ::powf;
using __kiln::pow;
template <class = void>
__device__ float pow(float x, float y) {
  return ::powf(x, y);
}

#if __cplusplus >= 202002L
// Exact at both ends and monotonic, as the standard asks.
template <class A, class B, class C, class = __kiln::all_numbers<A, B, C>,
          class T = typename __kiln::real<A, B, C>::type>
__device__ constexpr T lerp(A from, B to, C part) noexcept {
  const T a = from, b = to, t = part;
  if ((a <= 0 && b >= 0) || (a >= 0 && b <= 0)) return t * b + (1 - t) * a;
  const T x = a + t * (b - a);
  const bool belongs_above = (t > 1) == (b > a);
  return t == 1 || (belongs_above ? x < b : x > b) ? b : x;
}
#endif
}  // namespace std
}  // extern "C++"

#endif
