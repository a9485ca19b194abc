// <array> and <tuple>, laid out as libstdc++'s are, since a kernel's parameters come from the host.
#ifndef __KILN_CONTAINERS_H
#define __KILN_CONTAINERS_H

#include <utility>

namespace std {
template <class T, size_t N>
struct array {
  using value_type = T;
  using size_type = size_t;
  using iterator = T*;
  using const_iterator = const T*;
  T __elements[N];

#define __KILN_ACCESSOR(result, signature, value)    \
  __KILN_FUNCTION result signature { return value; } \
  __KILN_FUNCTION const result signature const { return value; }
  __KILN_ACCESSOR(T&, operator[](size_t i), __elements[i])
  __KILN_ACCESSOR(T&, front(), __elements[0])
  __KILN_ACCESSOR(T&, back(), __elements[N - 1])
  __KILN_ACCESSOR(T*, data(), __elements)
  __KILN_ACCESSOR(T*, begin(), __elements)
  __KILN_ACCESSOR(T*, end(), __elements + N)
  __KILN_FUNCTION size_t size() const { return N; }
  __KILN_FUNCTION bool empty() const { return N == 0; }
  __KILN_FUNCTION void fill(const T& value) {
    for (T& x : __elements) x = value;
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

template <size_t I, class T, bool = is_empty_v<T>>
struct __slot {
  T __value;
  __KILN_FUNCTION __slot() : __value() {}
  template <class U>
  __KILN_FUNCTION __slot(int, U&& value) : __value(static_cast<U&&>(value)) {}
  __KILN_FUNCTION T& __get() { return __value; }
};
template <size_t I, class T>
struct __slot<I, T, true> : T {
  __slot() = default;
  template <class U>
  __KILN_FUNCTION __slot(int, U&& value) : T(static_cast<U&&>(value)) {}
  __KILN_FUNCTION T& __get() { return *this; }
};

// The last element comes first in memory.
template <size_t I, class... T>
struct __slots;
template <size_t I, class T, class... Rest>
struct __slots<I, T, Rest...> : __slots<I + 1, Rest...>, __slot<I, T> {
  __slots() = default;
  template <class U, class... More>
  __KILN_FUNCTION __slots(int, U&& value, More&&... more)
      : __slots<I + 1, Rest...>(0, static_cast<More&&>(more)...),
        __slot<I, T>(0, static_cast<U&&>(value)) {}
};
template <size_t I>
struct __slots<I> {
  __KILN_FUNCTION __slots(int = 0) {}
};

template <size_t I, class T, bool E>
__KILN_FUNCTION T& get(__slot<I, T, E>& slot) {
  return slot.__get();
}
template <size_t I, class T, bool E>
__KILN_FUNCTION const T& get(const __slot<I, T, E>& slot) {
  return const_cast<__slot<I, T, E>&>(slot).__get();
}
template <size_t I, class T, bool E>
__KILN_FUNCTION T&& get(__slot<I, T, E>&& slot) {
  return static_cast<T&&>(slot.__get());
}
template <size_t I, class T, bool E>
type_identity<T> __host__ __device__ __type_in(const __slot<I, T, E>*);

template <class... T>
struct tuple : __slots<0, T...> {
  tuple() = default;
  template <bool Any = sizeof...(T) != 0, enable_if_t<Any, int> = 0>
  __KILN_FUNCTION tuple(const T&... values) : __slots<0, T...>(0, values...) {}
  template <class... U, enable_if_t<sizeof...(U) == sizeof...(T), int> = 0>
  __KILN_FUNCTION tuple(const tuple<U...>& other)
      : tuple(other, index_sequence_for<T...>(), nullptr) {}
  template <class... U>
  __KILN_FUNCTION tuple& operator=(const tuple<U...>& other) {
    return __assign(other, index_sequence_for<T...>());
  }
  template <class A, class B>
  __KILN_FUNCTION tuple& operator=(const pair<A, B>& other) {
    return *this = tuple<A, B>(other.first, other.second);
  }

 private:
  template <class Other, size_t... I>
  __KILN_FUNCTION tuple(const Other& other, index_sequence<I...>, nullptr_t)
      : __slots<0, T...>(0, std::get<I>(other)...) {}
  template <class Other, size_t... I>
  __KILN_FUNCTION tuple& __assign(const Other& other, index_sequence<I...>) {
    (void)initializer_list<int>{(std::get<I>(*this) = std::get<I>(other), 0)...};
    return *this;
  }
};
#if __cplusplus >= 201703L
template <class... T>
tuple(T...) -> tuple<T...>;
#endif
template <class... T>
struct tuple_size<tuple<T...>> : integral_constant<size_t, sizeof...(T)> {};
template <size_t I, class... T>
struct tuple_element<I, tuple<T...>> : decltype(std::__type_in<I>(declval<tuple<T...>*>())) {};
template <class... T>
__KILN_FUNCTION tuple<T...> make_tuple(T... values) {
  return {values...};
}
template <class... T>
__KILN_FUNCTION tuple<T&...> tie(T&... values) {
  return {values...};
}

template <class F, class T, size_t... I>
__KILN_FUNCTION decltype(auto) __apply(F&& f, T&& t, index_sequence<I...>) {
  return f(std::get<I>(static_cast<T&&>(t))...);
}
template <class F, class T>
__KILN_FUNCTION decltype(auto) apply(F&& f, T&& t) {
  return std::__apply(f, static_cast<T&&>(t),
                      make_index_sequence<tuple_size_v<remove_cvref_t<T>>>());
}

// Not for every const T: <cuda/std/tuple> has specialisations of its own.
template <class... T>
struct tuple_size<const tuple<T...>> : tuple_size<tuple<T...>> {};
template <class T, size_t N>
struct tuple_size<const array<T, N>> : tuple_size<array<T, N>> {};
template <size_t I, class... T>
struct tuple_element<I, const tuple<T...>> : add_const<tuple_element_t<I, tuple<T...>>> {};
template <size_t I, class T, size_t N>
struct tuple_element<I, const array<T, N>> : add_const<T> {};
}  // namespace std

#endif
