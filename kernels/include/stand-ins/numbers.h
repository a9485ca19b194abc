// <numbers>.
#ifndef __KILN_NUMBERS_H
#define __KILN_NUMBERS_H
#if __cplusplus >= 202002L

namespace std {
namespace numbers {
#define __KILN_NUMBER(name, value) \
  template <class T>               \
  constexpr T name##_v = T(value); \
  constexpr double name = value;
__KILN_NUMBER(e, 2.71828182845904523536)
__KILN_NUMBER(log2e, 1.44269504088896340736)
__KILN_NUMBER(log10e, 0.43429448190325182765)
__KILN_NUMBER(pi, 3.14159265358979323846)
__KILN_NUMBER(inv_pi, 0.31830988618379067154)
__KILN_NUMBER(inv_sqrtpi, 0.56418958354775628695)
__KILN_NUMBER(ln2, 0.69314718055994530942)
__KILN_NUMBER(ln10, 2.30258509299404568402)
__KILN_NUMBER(sqrt2, 1.41421356237309504880)
__KILN_NUMBER(sqrt3, 1.73205080756887729353)
__KILN_NUMBER(inv_sqrt3, 0.57735026918962576451)
__KILN_NUMBER(egamma, 0.57721566490153286061)
__KILN_NUMBER(phi, 1.61803398874989484820)
}  // namespace numbers
}  // namespace std

#endif
#endif
