// <limits>.
#ifndef __KILN_NUMERIC_LIMITS_H
#define __KILN_NUMERIC_LIMITS_H

#include <cfloat>
#include <cstddef>

#define __KILN_LIMIT(name, ...)                            \
  __host__ __device__ static constexpr T name() noexcept { \
    return __VA_ARGS__;                                    \
  }

namespace __kiln {
template <class T, bool Known, bool Integer, bool Signed>
struct number_kind {
  static constexpr bool is_specialized = Known, is_bounded = Known, is_signed = Signed;
  static constexpr bool is_integer = Integer, is_exact = Integer, is_iec559 = Known && !Integer;
  static constexpr bool has_infinity = is_iec559, has_quiet_NaN = is_iec559;
  static constexpr int radix = Known ? 2 : 0;
  __KILN_LIMIT(epsilon, T())
  __KILN_LIMIT(infinity, T()) __KILN_LIMIT(quiet_NaN, T()) __KILN_LIMIT(denorm_min, T())
};

template <class T, int Bits = 8 * sizeof(T), bool Signed = (T(-1) < T(1))>
struct integer_limits : number_kind<T, true, true, Signed> {
  static constexpr int digits = Bits - Signed, digits10 = digits * 3 / 10;
  __KILN_LIMIT(max, T(~0ULL >> (64 - digits)))
  __KILN_LIMIT(min, Signed ? T(~(~0ULL >> (64 - digits))) : T())
  __KILN_LIMIT(lowest, min())
};
}  // namespace __kiln

namespace std {
// Other types have no max(): an error is better than the host's silent zero.
template <class T>
struct numeric_limits {
  static constexpr bool is_specialized = false, is_integer = false, is_signed = false,
                        has_infinity = false, has_quiet_NaN = false;
};
template <class T>
struct numeric_limits<const T> : numeric_limits<T> {};
template <class T>
struct numeric_limits<volatile T> : numeric_limits<T> {};
template <class T>
struct numeric_limits<const volatile T> : numeric_limits<T> {};
template <>
struct numeric_limits<bool> : __kiln::integer_limits<bool, 1> {};
template <>
struct numeric_limits<char> : __kiln::integer_limits<char> {};

#define __KILN_INTEGER_LIMITS(T)                                         \
  template <>                                                            \
  struct numeric_limits<signed T> : __kiln::integer_limits<signed T> {}; \
  template <>                                                            \
  struct numeric_limits<unsigned T> : __kiln::integer_limits<unsigned T> {};
__KILN_INTEGER_LIMITS(char)
__KILN_INTEGER_LIMITS(short)
__KILN_INTEGER_LIMITS(int)
__KILN_INTEGER_LIMITS(long)
__KILN_INTEGER_LIMITS(long long)

#define __KILN_FLOAT_LIMITS(type, P, round_trip, infinite, nan)                                \
  template <>                                                                                  \
  struct numeric_limits<type> : __kiln::number_kind<type, true, false, true> {                 \
    typedef type T;                                                                            \
    static constexpr int digits = P##_MANT_DIG, digits10 = P##_DIG, max_digits10 = round_trip; \
    static constexpr int min_exponent = P##_MIN_EXP, max_exponent = P##_MAX_EXP;               \
    static constexpr int min_exponent10 = P##_MIN_10_EXP, max_exponent10 = P##_MAX_10_EXP;     \
    __KILN_LIMIT(min, P##_MIN)                                                                 \
    __KILN_LIMIT(max, P##_MAX)                                                                 \
    __KILN_LIMIT(lowest, -P##_MAX) __KILN_LIMIT(epsilon, P##_EPSILON)                          \
        __KILN_LIMIT(denorm_min, P##_TRUE_MIN)                                                 \
            __KILN_LIMIT(infinity, __builtin_bit_cast(T, infinite))                            \
                __KILN_LIMIT(quiet_NaN, __builtin_bit_cast(T, nan))                            \
  };
__KILN_FLOAT_LIMITS(float, FLT, 9, 0x7f800000, 0x7fc00000)
__KILN_FLOAT_LIMITS(double, DBL, 17, 0x7ff0000000000000, 0x7ff8000000000000)
}  // namespace std

#endif
