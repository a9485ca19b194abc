// <compare>, which the operator <=> needs.
#ifndef __KILN_ORDERINGS_H
#define __KILN_ORDERINGS_H
#if __cplusplus >= 202002L

#include <kiln-traits.h>

namespace std {
// Each ordering is -1, 0 or 1, or 2 for unordered. It compares with a literal zero.
#define __KILN_ORDERING(name)                                           \
  signed char __value;                                                  \
  static const name less, equivalent, greater;                          \
  __KILN_FUNCTION bool operator==(const name& other) const {            \
    return __value == other.__value;                                    \
  }                                                                     \
  __KILN_FUNCTION bool operator==(nullptr_t) const {                    \
    return __value == 0;                                                \
  }                                                                     \
  __KILN_FUNCTION bool operator<(nullptr_t) const {                     \
    return __value == -1;                                               \
  }                                                                     \
  __KILN_FUNCTION bool operator>(nullptr_t) const {                     \
    return __value == 1;                                                \
  }                                                                     \
  __KILN_FUNCTION bool operator<=(nullptr_t) const {                    \
    return __value <= 0;                                                \
  }                                                                     \
  __KILN_FUNCTION bool operator>=(nullptr_t) const {                    \
    return __value == 0 || __value == 1;                                \
  }                                                                     \
  friend __KILN_FUNCTION name operator<=>(nullptr_t, name a) {          \
    return {static_cast<signed char>(a.__value == 2 ? 2 : -a.__value)}; \
  }
#define __KILN_ORDERS(name)                  \
  inline constexpr name name::less{-1};      \
  inline constexpr name name::equivalent{0}; \
  inline constexpr name name::greater{1};

struct partial_ordering {
  __KILN_ORDERING(partial_ordering)
  static const partial_ordering unordered;
};
struct weak_ordering {
  __KILN_ORDERING(weak_ordering)
  __KILN_FUNCTION operator partial_ordering() const { return {__value}; }
};
struct strong_ordering {
  __KILN_ORDERING(strong_ordering)
  static const strong_ordering equal;
  __KILN_FUNCTION operator partial_ordering() const { return {__value}; }
  __KILN_FUNCTION operator weak_ordering() const { return {__value}; }
};
__KILN_ORDERS(partial_ordering)
__KILN_ORDERS(weak_ordering)
__KILN_ORDERS(strong_ordering)
inline constexpr partial_ordering partial_ordering::unordered{2};
inline constexpr strong_ordering strong_ordering::equal{0};
}  // namespace std

#endif
#endif
