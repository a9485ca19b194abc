// <array>, laid out as libstdc++'s is, since a kernel's parameters come from the host.
#ifndef __KILN_ARRAY_H
#define __KILN_ARRAY_H

#include <iterator>
#include <utility>

namespace std {
// What an array of no elements holds.
template <class T>
struct __no_elements {
  __KILN_FUNCTION operator T*() const { return nullptr; }
};

template <class T, size_t N>
struct array {
  using value_type = T;
  using size_type = size_t;
  using difference_type = ptrdiff_t;
  using reference = T&;
  using const_reference = const T&;
  using pointer = T*;
  using const_pointer = const T*;
  using iterator = T*;
  using const_iterator = const T*;
  conditional_t<N == 0, __no_elements<T>, T[N == 0 ? 1 : N]> __elements;

#define __KILN_ACCESSOR(Result, Const, signature, value) \
  __KILN_FUNCTION Result signature { return value; }     \
  __KILN_FUNCTION Const signature const { return value; }
  __KILN_ACCESSOR(T*, const T*, data(), __elements)
  __KILN_ACCESSOR(T*, const T*, begin(), data())
  __KILN_ACCESSOR(T*, const T*, end(), data() + N)
  __KILN_ACCESSOR(T&, const T&, operator[](size_t i), data()[i])
  __KILN_ACCESSOR(T&, const T&, at(size_t i), data()[i < N ? i : (__trap(), i)])
  __KILN_ACCESSOR(T&, const T&, front(), data()[0])
  __KILN_ACCESSOR(T&, const T&, back(), data()[N - 1])
  __KILN_ACCESSOR(auto, auto, rbegin(), std::make_reverse_iterator(end()))
  __KILN_ACCESSOR(auto, auto, rend(), std::make_reverse_iterator(begin()))
  __KILN_FUNCTION const T* cbegin() const { return begin(); }
  __KILN_FUNCTION const T* cend() const { return end(); }
  __KILN_FUNCTION size_t size() const { return N; }
  __KILN_FUNCTION size_t max_size() const { return N; }
  __KILN_FUNCTION bool empty() const { return N == 0; }
  __KILN_FUNCTION void swap(array& other) { std::swap(*this, other); }
  __KILN_FUNCTION void fill(const T& value) {
    for (T& x : *this) x = value;
  }
};
#if __cplusplus >= 201703L
template <class T, class... U>
array(T, U...) -> array<T, 1 + sizeof...(U)>;
#endif
template <size_t I, class T, size_t N>
__KILN_FUNCTION T& get(array<T, N>& a) {
  return a[I];
}
template <size_t I, class T, size_t N>
__KILN_FUNCTION const T& get(const array<T, N>& a) {
  return a[I];
}
template <size_t I, class T, size_t N>
__KILN_FUNCTION T&& get(array<T, N>&& a) {
  return static_cast<T&&>(a[I]);
}
template <class T, size_t N>
struct tuple_size<array<T, N>> : integral_constant<size_t, N> {};
template <size_t I, class T, size_t N>
struct tuple_element<I, array<T, N>> {
  using type = T;
};
__KILN_CONST_TUPLE((class T, size_t N), array<T, N>)

template <class T, size_t N>
__KILN_FUNCTION bool operator==(const array<T, N>& a, const array<T, N>& b) {
  for (size_t i = 0; i != N; ++i) {
    if (!(a[i] == b[i])) return false;
  }
  return true;
}
template <class T, size_t N>
__KILN_FUNCTION bool operator<(const array<T, N>& a, const array<T, N>& b) {
  for (size_t i = 0; i != N; ++i) {
    if (a[i] < b[i] || b[i] < a[i]) return a[i] < b[i];
  }
  return false;
}
__KILN_COMPARISONS((class T, size_t N), (const array<T, N>& a, const array<T, N>& b))

#if __cplusplus >= 202002L
template <class T, size_t N>
__KILN_FUNCTION auto to_array(const T (&values)[N]) {
  return [&]<size_t... I>(index_sequence<I...>) {
    return array<T, N>{{values[I]...}};
  }(make_index_sequence<N>());
}
#endif
}  // namespace std

#endif
