// What <algorithm> has as constexpr before C++20.
#ifndef __KILN_ALGORITHM_H
#define __KILN_ALGORITHM_H

#include <kiln-extremes.h>

namespace std {
template <class I, class Less = __less>
__KILN_FUNCTION I min_element(I first, I last, Less before = {}) {
  I best = first;
  for (; first != last; ++first) best = before(*first, *best) ? first : best;
  return best;
}
template <class I, class Less = __less>
__KILN_FUNCTION I max_element(I first, I last, Less before = {}) {
  I best = first;
  for (; first != last; ++first) best = before(*best, *first) ? first : best;
  return best;
}
template <class I, class Less = __less>
__KILN_FUNCTION pair<I, I> minmax_element(I first, I last, Less before = {}) {
  I most = first;  // The last of equals, unlike max_element's.
  for (I at = first; at != last; ++at) most = before(*at, *most) ? most : at;
  return {std::min_element(first, last, before), most};
}

template <class T, class Less = __less>
__KILN_FUNCTION T min(initializer_list<T> list, Less before = {}) {
  return *std::min_element(list.begin(), list.end(), before);
}
template <class T, class Less = __less>
__KILN_FUNCTION T max(initializer_list<T> list, Less before = {}) {
  return *std::max_element(list.begin(), list.end(), before);
}
template <class T, class Less = __less>
__KILN_FUNCTION pair<T, T> minmax(initializer_list<T> list, Less before = {}) {
  const auto found = std::minmax_element(list.begin(), list.end(), before);
  return {*found.first, *found.second};
}
template <class T, class Less = __less>
__KILN_FUNCTION pair<const T&, const T&> minmax(const T& a, const T& b, Less before = {}) {
  return before(b, a) ? pair<const T&, const T&>(b, a) : pair<const T&, const T&>(a, b);
}

#if __cplusplus >= 201703L
template <class T, class Less = __less>
__KILN_FUNCTION const T& clamp(const T& x, const T& low, const T& high, Less before = {}) {
  return std::min(std::max(x, low, before), high, before);
}
#endif
}  // namespace std

#if __cplusplus >= 202002L
#include <kiln-sequences.h>
#endif

#endif
