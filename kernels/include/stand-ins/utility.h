// <utility>, and the parts of <algorithm> and <functional> that kernels use. NVRTC has move and
// forward.
#ifndef __KILN_UTILITY_H
#define __KILN_UTILITY_H

#include <type_traits>

#define __KILN_FUNCTION __host__ __device__ constexpr

namespace std {
template <class T>
__KILN_FUNCTION void swap(T& a, T& b) {
  T old = static_cast<T&&>(a);
  a = static_cast<T&&>(b);
  b = static_cast<T&&>(old);
}
template <class T, class U = T>
__KILN_FUNCTION T exchange(T& a, U&& b) {
  T old = static_cast<T&&>(a);
  a = static_cast<U&&>(b);
  return old;
}

#define __KILN_OPERATOR(name, op)                                      \
  template <class T = void>                                            \
  struct name {                                                        \
    __KILN_FUNCTION auto operator()(const T& a, const T& b) const      \
        -> conditional_t<is_same_v<decltype(a op b), bool>, bool, T> { \
      return a op b;                                                   \
    }                                                                  \
  };                                                                   \
  template <>                                                          \
  struct name<void> {                                                  \
    template <class T, class U>                                        \
    __KILN_FUNCTION auto operator()(const T& a, const U& b) const {    \
      return a op b;                                                   \
    }                                                                  \
  };
__KILN_OPERATOR(plus, +)
__KILN_OPERATOR(minus, -)
__KILN_OPERATOR(multiplies, *)
__KILN_OPERATOR(less, <)
__KILN_OPERATOR(greater, >)
__KILN_OPERATOR(equal_to, ==)

template <class T, class Less = less<>>
__KILN_FUNCTION const T& min(const T& a, const T& b, Less before = {}) {
  return before(b, a) ? b : a;
}
template <class T, class Less = less<>>
__KILN_FUNCTION const T& max(const T& a, const T& b, Less before = {}) {
  return before(a, b) ? b : a;
}
template <class T>
__KILN_FUNCTION const T& clamp(const T& x, const T& low, const T& high) {
  return std::min(std::max(x, low), high);
}
template <class T>
__KILN_FUNCTION T min(initializer_list<T> list) {
  T least = *list.begin();
  for (const T& x : list) least = std::min(least, x);
  return least;
}
template <class T>
__KILN_FUNCTION T max(initializer_list<T> list) {
  T most = *list.begin();
  for (const T& x : list) most = std::max(most, x);
  return most;
}

template <class T, T... I>
struct integer_sequence {
  using value_type = T;
  static __KILN_FUNCTION size_t size() { return sizeof...(I); }
};
template <class A, class B>
struct __joined;
template <class T, T... I, T... J>
struct __joined<integer_sequence<T, I...>, integer_sequence<T, J...>> {
  using type = integer_sequence<T, I..., T(sizeof...(I) + J)...>;
};
template <class T, size_t N>
struct __count : __joined<typename __count<T, N / 2>::type, typename __count<T, N - N / 2>::type> {
};
template <class T>
struct __count<T, 0> {
  using type = integer_sequence<T>;
};
template <class T>
struct __count<T, 1> {
  using type = integer_sequence<T, 0>;
};
template <class T, T N>
using make_integer_sequence = typename __count<T, N>::type;
template <size_t... I>
using index_sequence = integer_sequence<size_t, I...>;
template <size_t N>
using make_index_sequence = make_integer_sequence<size_t, N>;
template <class... T>
using index_sequence_for = make_index_sequence<sizeof...(T)>;

template <class A, class B>
struct pair {
  using first_type = A;
  using second_type = B;
  A first;
  B second;
  __KILN_FUNCTION pair() : first(), second() {}
  __KILN_FUNCTION pair(const A& a, const B& b) : first(a), second(b) {}
  template <class C, class D>
  __KILN_FUNCTION pair(const pair<C, D>& other) : first(other.first), second(other.second) {}
};
template <class A, class B>
__KILN_FUNCTION pair<A, B> make_pair(A a, B b) {
  return {a, b};
}
template <class A, class B>
__KILN_FUNCTION bool operator==(const pair<A, B>& a, const pair<A, B>& b) {
  return a.first == b.first && a.second == b.second;
}
template <class A, class B>
__KILN_FUNCTION bool operator!=(const pair<A, B>& a, const pair<A, B>& b) {
  return !(a == b);
}
template <class A, class B>
__KILN_FUNCTION bool operator<(const pair<A, B>& a, const pair<A, B>& b) {
  return a.first < b.first || (!(b.first < a.first) && a.second < b.second);
}

// Variadic, as <cuda/std/tuple> declares them.
template <class...>
struct tuple_size;
template <size_t, class...>
struct tuple_element;
template <class T>
constexpr size_t tuple_size_v = tuple_size<T>::value;
template <size_t I, class T>
using tuple_element_t = typename tuple_element<I, T>::type;
}  // namespace std

#endif
