// <iterator>, without streams and inserters.
#ifndef __KILN_ITERATOR_H
#define __KILN_ITERATOR_H

#include <kiln-traits.h>

namespace std {
struct input_iterator_tag {};
struct output_iterator_tag {};
struct forward_iterator_tag : input_iterator_tag {};
struct bidirectional_iterator_tag : forward_iterator_tag {};
struct random_access_iterator_tag : bidirectional_iterator_tag {};

template <class I, class = void>
struct __iterator_types {};
template <class I>
struct __iterator_types<
    I, void_t<typename I::iterator_category, typename I::difference_type, typename I::value_type,
              typename I::pointer, typename I::reference>> {
  using iterator_category = typename I::iterator_category;
  using difference_type = typename I::difference_type;
  using value_type = typename I::value_type;
  using pointer = typename I::pointer;
  using reference = typename I::reference;
};
template <class I>
struct iterator_traits : __iterator_types<I> {};
template <class T>
struct iterator_traits<T*> {
  using iterator_category = random_access_iterator_tag;
  using difference_type = ptrdiff_t;
  using value_type = remove_cv_t<T>;
  using pointer = T*;
  using reference = T&;
};

// Device code has few iterators without random access, and for those these do not compile.
template <class I>
__KILN_FUNCTION auto distance(I first, I last) -> typename iterator_traits<I>::difference_type {
  return last - first;
}
template <class I, class N>
__KILN_FUNCTION void advance(I& at, N n) {
  at += n;
}
template <class I>
__KILN_FUNCTION I next(I at, typename iterator_traits<I>::difference_type n = 1) {
  return at + n;
}
template <class I>
__KILN_FUNCTION I prev(I at, typename iterator_traits<I>::difference_type n = 1) {
  return at - n;
}

template <class I>
class reverse_iterator : public iterator_traits<I> {
  I __base;

 public:
  __KILN_FUNCTION reverse_iterator() noexcept(noexcept(I())) : __base() {}
  __KILN_FUNCTION explicit reverse_iterator(I base) : __base(base) {}
  // Not defaulted: libstdc++'s copy is not trivial.
  __KILN_FUNCTION reverse_iterator(const reverse_iterator& other) noexcept(
      __is_nothrow_constructible(I, const I&))
      : __base(other.__base) {}
  reverse_iterator& operator=(const reverse_iterator&) = default;
  __KILN_FUNCTION I base() const { return __base; }
  __KILN_FUNCTION decltype(auto) operator*() const { return *(__base - 1); }
  __KILN_FUNCTION I operator->() const { return __base - 1; }
  __KILN_FUNCTION decltype(auto) operator[](ptrdiff_t n) const { return *(__base - 1 - n); }
  __KILN_FUNCTION reverse_iterator& operator+=(ptrdiff_t n) { return __base -= n, *this; }
  __KILN_FUNCTION reverse_iterator& operator-=(ptrdiff_t n) { return *this += -n; }
  __KILN_FUNCTION reverse_iterator& operator++() { return *this += 1; }
  __KILN_FUNCTION reverse_iterator& operator--() { return *this -= 1; }
  __KILN_FUNCTION reverse_iterator operator++(int) { return reverse_iterator(__base--); }
  __KILN_FUNCTION reverse_iterator operator--(int) { return reverse_iterator(__base++); }
  __KILN_FUNCTION reverse_iterator operator+(ptrdiff_t n) const {
    return reverse_iterator(__base - n);
  }
  __KILN_FUNCTION reverse_iterator operator-(ptrdiff_t n) const {
    return reverse_iterator(__base + n);
  }
  __KILN_FUNCTION ptrdiff_t operator-(reverse_iterator other) const {
    return other.__base - __base;
  }
  __KILN_FUNCTION bool operator==(reverse_iterator other) const { return __base == other.__base; }
  __KILN_FUNCTION bool operator!=(reverse_iterator other) const { return __base != other.__base; }
  __KILN_FUNCTION bool operator<(reverse_iterator other) const { return other.__base < __base; }
};
template <class I>
__KILN_FUNCTION reverse_iterator<I> make_reverse_iterator(I base) {
  return reverse_iterator<I>(base);
}

#define __KILN_OF_RANGE(name, of_array)                            \
  template <class C>                                               \
  __KILN_FUNCTION auto name(C&& range) -> decltype(range.name()) { \
    return range.name();                                           \
  }                                                                \
  template <class T, size_t N>                                     \
  __KILN_FUNCTION auto name(T(&a)[N]) noexcept {                   \
    return of_array;                                               \
  }
__KILN_OF_RANGE(begin, a + 0)
__KILN_OF_RANGE(end, a + N)
__KILN_OF_RANGE(cbegin, static_cast<const T*>(a))
__KILN_OF_RANGE(cend, static_cast<const T*>(a + N))
__KILN_OF_RANGE(rbegin, reverse_iterator<T*>(a + N))
__KILN_OF_RANGE(rend, reverse_iterator<T*>(a))
#if __cplusplus >= 201703L
__KILN_OF_RANGE(data, a + 0)
__KILN_OF_RANGE(size, N)
__KILN_OF_RANGE(empty, false)
#endif
#if __cplusplus >= 202002L
template <class C>
__KILN_FUNCTION ptrdiff_t ssize(const C& range) {
  return std::size(range);
}
#endif
}  // namespace std

#endif
