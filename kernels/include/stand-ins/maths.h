// <cmath>. NVRTC has the functions built in, for float and for double.
#ifndef __KILN_MATHS_H
#define __KILN_MATHS_H

#include <cstdlib>

// Unlike __int_as_float, a bit cast is a constant expression.
#ifndef INFINITY
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#endif
#ifndef NAN
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#endif
#ifndef HUGE_VAL
#define HUGE_VALF INFINITY
#define HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000)
#endif
#ifndef M_PI
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#endif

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
__KILN_IN_STD(fma) __KILN_IN_STD(frexp) __KILN_IN_STD(ldexp) __KILN_IN_STD(modf)
__KILN_IN_STD(nan) __KILN_IN_STD(remquo) __KILN_IN_STD(scalbln) __KILN_IN_STD(scalbn)
    // clang-format on

    // NVRTC's pow(float, int) gives a float and its tests give an int, so std has its own.
    namespace __kiln {
  template <class T, class U, class D = typename as_double<T>::type,
            class = typename as_double<U>::type>
  __device__ D pow(T x, U y) {
    return ::pow(D(x), D(y));
  }
}
using __kiln::pow;

#define __KILN_TEST(name)                 \
  template <class T>                      \
  __device__ bool name(T x) {             \
    return ::name(decltype(x + 0.0F)(x)); \
  }

namespace std {
using ::powf;
using __kiln::pow;
template <class = void>
__device__ float pow(float x, float y) {
  return ::powf(x, y);
}
__KILN_TEST(isfinite)
__KILN_TEST(isinf)
__KILN_TEST(isnan)
__KILN_TEST(signbit)
}  // namespace std

#endif
