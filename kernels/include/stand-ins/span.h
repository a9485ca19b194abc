// <span>, laid out as libstdc++'s is: the pointer, then the size unless that is fixed.
#ifndef __KILN_SPAN_H
#define __KILN_SPAN_H
#if __cplusplus >= 202002L

#include <array>

namespace std {
constexpr size_t dynamic_extent = ~size_t();

template <class T, size_t N>
struct __view {
  T* __data;
  static constexpr size_t __size = N;
  __KILN_FUNCTION __view(T* data, size_t) : __data(data) {}
};
template <class T>
struct __view<T, dynamic_extent> {
  T* __data;
  size_t __size;
  __KILN_FUNCTION __view(T* data, size_t size) : __data(data), __size(size) {}
};

template <class T, size_t N = dynamic_extent>
class span : __view<T, N> {
 public:
  using element_type = T;
  using value_type = remove_cv_t<T>;
  using size_type = size_t;
  using difference_type = ptrdiff_t;
  using pointer = T*;
  using reference = T&;
  using iterator = T*;
  static constexpr size_t extent = N;

  template <size_t M = N, enable_if_t<M == 0 || M == dynamic_extent, int> = 0>
  __KILN_FUNCTION span() noexcept : span(nullptr, size_t()) {}
  __KILN_FUNCTION span(T* data, size_t size) : __view<T, N>(data, size) {}
  template <class U>
  __KILN_FUNCTION span(T* first, U* last) : span(first, last - first) {}
  template <class R, class U = remove_pointer_t<decltype(std::data(declval<R&>()))>,
            enable_if_t<is_convertible_v<U (*)[], T (*)[]>, int> = 0>
  __KILN_FUNCTION span(R&& range) : span(std::data(range), std::size(range)) {}

  __KILN_FUNCTION T* data() const { return this->__data; }
  __KILN_FUNCTION size_t size() const { return this->__size; }
  __KILN_FUNCTION size_t size_bytes() const { return size() * sizeof(T); }
  __KILN_FUNCTION bool empty() const { return size() == 0; }
  __KILN_FUNCTION T& operator[](size_t i) const { return data()[i]; }
  __KILN_FUNCTION T& front() const { return data()[0]; }
  __KILN_FUNCTION T& back() const { return data()[size() - 1]; }
  __KILN_FUNCTION T* begin() const { return data(); }
  __KILN_FUNCTION T* end() const { return data() + size(); }
  __KILN_FUNCTION auto rbegin() const { return std::make_reverse_iterator(end()); }
  __KILN_FUNCTION auto rend() const { return std::make_reverse_iterator(begin()); }
  __KILN_FUNCTION span<T> first(size_t n) const { return {data(), n}; }
  __KILN_FUNCTION span<T> last(size_t n) const { return {end() - n, n}; }
  __KILN_FUNCTION span<T> subspan(size_t from, size_t n = dynamic_extent) const {
    return {data() + from, n == dynamic_extent ? size() - from : n};
  }
  template <size_t Count>
  __KILN_FUNCTION span<T, Count> first() const {
    return first(Count);
  }
  template <size_t Count>
  __KILN_FUNCTION span<T, Count> last() const {
    return last(Count);
  }
  template <size_t From, size_t Count = dynamic_extent>
  __KILN_FUNCTION span<T, Count == dynamic_extent && N != dynamic_extent ? N - From : Count>
  subspan() const {
    return subspan(From, Count);
  }
};
template <class T, class End>
span(T*, End) -> span<T>;
template <class T, size_t N>
span(T (&)[N]) -> span<T, N>;
template <class T, size_t N>
span(array<T, N>&) -> span<T, N>;
template <class T, size_t N>
span(const array<T, N>&) -> span<const T, N>;
}  // namespace std

#endif
#endif
