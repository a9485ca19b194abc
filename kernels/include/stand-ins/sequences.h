// What <algorithm> has as constexpr from C++20 on.
#ifndef __KILN_SEQUENCES_H
#define __KILN_SEQUENCES_H

#include <kiln-extremes.h>

namespace std {
template <class I, class P>
__KILN_FUNCTION I find_if(I first, I last, P holds) {
  while (first != last && !holds(*first)) ++first;
  return first;
}
template <class I, class P>
__KILN_FUNCTION I find_if_not(I first, I last, P holds) {
  return std::find_if(first, last, [&](auto&& x) { return !holds(x); });
}
template <class I, class T>
__KILN_FUNCTION I find(I first, I last, const T& value) {
  return std::find_if(first, last, [&](auto&& x) { return x == value; });
}
template <class I, class P>
__KILN_FUNCTION bool all_of(I first, I last, P holds) {
  return std::find_if_not(first, last, holds) == last;
}
template <class I, class P>
__KILN_FUNCTION bool any_of(I first, I last, P holds) {
  return std::find_if(first, last, holds) != last;
}
template <class I, class P>
__KILN_FUNCTION bool none_of(I first, I last, P holds) {
  return !std::any_of(first, last, holds);
}
template <class I, class F>
__KILN_FUNCTION F for_each(I first, I last, F f) {
  for (; first != last; ++first) f(*first);
  return f;
}
template <class I, class P>
__KILN_FUNCTION ptrdiff_t count_if(I first, I last, P holds) {
  ptrdiff_t n = 0;
  for (; first != last; ++first) n += holds(*first) ? 1 : 0;
  return n;
}
template <class I, class T>
__KILN_FUNCTION ptrdiff_t count(I first, I last, const T& value) {
  return std::count_if(first, last, [&](auto&& x) { return x == value; });
}
template <class I, class J>
__KILN_FUNCTION bool equal(I first, I last, J other) {
  return std::all_of(first, last, [&](auto&& x) { return x == *other++; });
}

template <class I, class O, class F>
__KILN_FUNCTION O transform(I first, I last, O out, F f) {
  for (; first != last; ++first, ++out) *out = f(*first);
  return out;
}
template <class I, class J, class O, class F>
__KILN_FUNCTION O transform(I first, I last, J other, O out, F f) {
  for (; first != last; ++first, ++other, ++out) *out = f(*first, *other);
  return out;
}
template <class I, class O, class P>
__KILN_FUNCTION O copy_if(I first, I last, O out, P holds) {
  for (; first != last; ++first) {
    if (holds(*first)) *out++ = *first;
  }
  return out;
}
template <class I, class O>
__KILN_FUNCTION O copy(I first, I last, O out) {
  return std::copy_if(first, last, out, [](auto&&) { return true; });
}
template <class I, class N, class O>
__KILN_FUNCTION O copy_n(I first, N n, O out) {
  for (; n > 0; --n) *out++ = *first++;
  return out;
}
template <class I, class O>
__KILN_FUNCTION O copy_backward(I first, I last, O out) {
  while (first != last) *--out = *--last;
  return out;
}
template <class I, class F>
__KILN_FUNCTION void generate(I first, I last, F f) {
  for (; first != last; ++first) *first = f();
}
template <class I, class T>
__KILN_FUNCTION void fill(I first, I last, const T& value) {
  for (; first != last; ++first) *first = value;
}
template <class I, class N, class T>
__KILN_FUNCTION I fill_n(I first, N n, const T& value) {
  for (; n > 0; --n) *first++ = value;
  return first;
}
template <class I, class J>
__KILN_FUNCTION void iter_swap(I a, J b) {
  swap(*a, *b);
}
template <class I>
__KILN_FUNCTION void reverse(I first, I last) {
  while (first != last && first != --last) std::iter_swap(first++, last);
}
template <class I>
__KILN_FUNCTION I rotate(I first, I middle, I last) {
  std::reverse(first, middle);
  std::reverse(middle, last);
  std::reverse(first, last);
  return first + (last - middle);
}

template <class I, class P>
__KILN_FUNCTION I partition_point(I first, I last, P holds) {
  while (first != last) {
    const I middle = first + (last - first) / 2;
    if (holds(*middle)) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}
template <class I, class T, class Less = __less>
__KILN_FUNCTION I lower_bound(I first, I last, const T& value, Less before = {}) {
  return std::partition_point(first, last, [&](auto&& x) { return before(x, value); });
}
template <class I, class T, class Less = __less>
__KILN_FUNCTION I upper_bound(I first, I last, const T& value, Less before = {}) {
  return std::partition_point(first, last, [&](auto&& x) { return !before(value, x); });
}
template <class I, class T, class Less = __less>
__KILN_FUNCTION bool binary_search(I first, I last, const T& value, Less before = {}) {
  first = std::lower_bound(first, last, value, before);
  return first != last && !before(value, *first);
}

template <class I, class Less>
__KILN_FUNCTION void __sift_down(I heap, ptrdiff_t at, ptrdiff_t size, Less before) {
  for (ptrdiff_t child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
    if (child + 1 < size && before(heap[child], heap[child + 1])) ++child;
    if (!before(heap[at], heap[child])) return;
    std::iter_swap(heap + at, heap + child);
  }
}
// A short range keeps its ties in order, as libstdc++'s does. A heap sort needs no stack.
template <class I, class Less = __less>
__KILN_FUNCTION void sort(I first, I last, Less before = {}) {
  if (last - first <= 16) {
    for (I next = first; next != last; ++next) {
      for (I at = next; at != first && before(*at, *(at - 1)); --at) std::iter_swap(at, at - 1);
    }
    return;
  }
  for (ptrdiff_t at = (last - first) / 2; at > 0;)
    std::__sift_down(first, --at, last - first, before);
  while (last - first > 1) {
    std::iter_swap(first, --last);
    std::__sift_down(first, 0, last - first, before);
  }
}
template <class I, class Less = __less>
__KILN_FUNCTION void partial_sort(I first, I, I last, Less before = {}) {
  std::sort(first, last, before);
}
template <class I, class Less = __less>
__KILN_FUNCTION void nth_element(I first, I, I last, Less before = {}) {
  std::sort(first, last, before);
}
}  // namespace std

#endif
