// The part of <algorithm> that nvcc provides with no include.
#ifndef __KILN_EXTREMES_H
#define __KILN_EXTREMES_H

#include <utility>

namespace std {
struct __less {
  template <class T, class U>
  __KILN_FUNCTION bool operator()(const T& a, const U& b) const {
    return a < b;
  }
};

template <class T>
__KILN_FUNCTION const T& min(const T& a, const T& b) {
  return b < a ? b : a;
}
template <class T>
__KILN_FUNCTION const T& max(const T& a, const T& b) {
  return a < b ? b : a;
}
template <class T, class Less>
__KILN_FUNCTION const T& min(const T& a, const T& b, Less before) {
  return before(b, a) ? b : a;
}
template <class T, class Less>
__KILN_FUNCTION const T& max(const T& a, const T& b, Less before) {
  return before(a, b) ? b : a;
}
}  // namespace std

#endif
