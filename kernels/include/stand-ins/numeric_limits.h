// <limits>.
#ifndef __KILN_NUMERIC_LIMITS_H
#define __KILN_NUMERIC_LIMITS_H

#include <cstddef>

#define __KILN_LIMIT(name, ...)                            \
  __host__ __device__ static constexpr T name() noexcept { \
    return __VA_ARGS__;                                    \
  }

namespace std {
enum float_round_style {
  round_indeterminate = -1,
  round_toward_zero,
  round_to_nearest,
  round_toward_infinity,
  round_toward_neg_infinity
};
enum float_denorm_style { denorm_indeterminate = -1, denorm_absent, denorm_present };
}  // namespace std

// Macros with no semicolon after them are beyond the formatter.
// clang-format off
namespace __kiln {
template <class T, bool Integer = false, bool Real = false, bool Signed = Real>
struct number_kind {
  static constexpr bool is_specialized = Integer || Real, is_bounded = is_specialized;
  static constexpr bool is_signed = Signed, is_integer = Integer, is_exact = Integer;
  static constexpr bool is_iec559 = Real, has_infinity = Real, has_quiet_NaN = Real;
  static constexpr bool has_signaling_NaN = Real, has_denorm_loss = false, tinyness_before = false;
  static constexpr bool is_modulo = false, traps = Integer;
  static constexpr int radix = is_specialized ? 2 : 0, digits = 0, digits10 = 0, max_digits10 = 0;
  static constexpr int min_exponent = 0, max_exponent = 0, min_exponent10 = 0, max_exponent10 = 0;
  static constexpr std::float_round_style round_style = std::float_round_style(Real);
  static constexpr std::float_denorm_style has_denorm = std::float_denorm_style(Real);
  __KILN_LIMIT(min, T()) __KILN_LIMIT(max, T()) __KILN_LIMIT(lowest, T())
  __KILN_LIMIT(epsilon, T()) __KILN_LIMIT(round_error, T()) __KILN_LIMIT(denorm_min, T())
  __KILN_LIMIT(infinity, T()) __KILN_LIMIT(quiet_NaN, T()) __KILN_LIMIT(signaling_NaN, T())
};

template <class T, int Bits = 8 * sizeof(T), bool Signed = (T(-1) < T(1))>
struct integer_limits : number_kind<T, true, false, Signed> {
  static constexpr bool is_modulo = !Signed && Bits > 1;
  static constexpr int digits = Bits - Signed, digits10 = digits * 301 / 1000;
  __KILN_LIMIT(max, T(((T(1) << (digits - 1)) - 1) * 2 + 1))
  __KILN_LIMIT(min, Signed ? T(T() - max() - 1) : T())
  __KILN_LIMIT(lowest, min())
};
}  // namespace __kiln

namespace std {
template <class T> struct numeric_limits : __kiln::number_kind<T> {};
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};
template <class T> struct numeric_limits<volatile T> : numeric_limits<T> {};
template <class T> struct numeric_limits<const volatile T> : numeric_limits<T> {};
template <> struct numeric_limits<bool> : __kiln::integer_limits<bool, 1> {};

#define __KILN_INTEGER_LIMITS(T) \
  template <> struct numeric_limits<T> : __kiln::integer_limits<T> {};
#define __KILN_BOTH_LIMITS(T) __KILN_INTEGER_LIMITS(signed T) __KILN_INTEGER_LIMITS(unsigned T)
__KILN_INTEGER_LIMITS(char) __KILN_INTEGER_LIMITS(wchar_t)
__KILN_INTEGER_LIMITS(char16_t) __KILN_INTEGER_LIMITS(char32_t)
__KILN_BOTH_LIMITS(char) __KILN_BOTH_LIMITS(short) __KILN_BOTH_LIMITS(int)
__KILN_BOTH_LIMITS(long) __KILN_BOTH_LIMITS(long long)
#ifdef __cpp_char8_t
__KILN_INTEGER_LIMITS(char8_t)
#endif
#ifdef __CUDACC_RTC_INT128__
__KILN_BOTH_LIMITS(__int128)
#endif

#define __KILN_FLOAT_LIMITS(type, P, infinite, quiet_bit)                                     \
  template <>                                                                                 \
  struct numeric_limits<type> : __kiln::number_kind<type, false, true> {                      \
    typedef type T;                                                                           \
    static constexpr int digits = __##P##_MANT_DIG__, digits10 = __##P##_DIG__;                  \
    static constexpr int max_digits10 = __##P##_DECIMAL_DIG__;                                   \
    static constexpr int min_exponent = __##P##_MIN_EXP__, max_exponent = __##P##_MAX_EXP__;     \
    static constexpr int min_exponent10 = __##P##_MIN_10_EXP__, max_exponent10 = __##P##_MAX_10_EXP__; \
    __KILN_LIMIT(min, __##P##_MIN__) __KILN_LIMIT(max, __##P##_MAX__) __KILN_LIMIT(lowest, -__##P##_MAX__) \
    __KILN_LIMIT(epsilon, __##P##_EPSILON__) __KILN_LIMIT(round_error, T(0.5))                   \
    __KILN_LIMIT(denorm_min, __##P##_DENORM_MIN__)                                               \
    __KILN_LIMIT(infinity, __builtin_bit_cast(T, infinite))                                   \
    __KILN_LIMIT(quiet_NaN, __builtin_bit_cast(T, infinite | quiet_bit))                      \
    __KILN_LIMIT(signaling_NaN, __builtin_bit_cast(T, infinite | quiet_bit / 2))              \
  };
__KILN_FLOAT_LIMITS(float, FLT, 0x7f800000, 0x400000)
__KILN_FLOAT_LIMITS(double, DBL, 0x7ff0000000000000, 0x8000000000000)

// Device code takes long double for double. An error is better than the limits of either.
template <> struct numeric_limits<long double>;
}  // namespace std
// clang-format on

#endif
