// <tuple>, laid out as libstdc++'s is, since a kernel's parameters come from the host.
#ifndef __KILN_TUPLE_H
#define __KILN_TUPLE_H

#include <utility>

namespace std {
template <size_t I, class T, bool = is_empty_v<T> && !__is_final(T)>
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
// With an empty base after the last, a tuple that held another could not start with it.
template <size_t I, class T>
struct __slots<I, T> : __slot<I, T> {
  __slots() = default;
  __slots(const __slots&) = default;
  // Not defaulted: no tuple with an element has a trivial move.
  __KILN_FUNCTION __slots(__slots&& other) noexcept(__is_nothrow_constructible(T, T))
      : __slot<I, T>(static_cast<__slot<I, T>&&>(other)) {}
  template <class U>
  __KILN_FUNCTION __slots(int, U&& value) : __slot<I, T>(0, static_cast<U&&>(value)) {}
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
template <class T, size_t I, bool E>
__KILN_FUNCTION T& get(__slot<I, T, E>& slot) {
  return slot.__get();
}
template <class T, size_t I, bool E>
__KILN_FUNCTION const T& get(const __slot<I, T, E>& slot) {
  return std::get<I>(slot);
}
template <size_t I, class T, bool E>
type_identity<T> __host__ __device__ __type_in(const __slot<I, T, E>*);

template <class... T>
struct tuple : __slots<0, T...> {
  template <bool Can = __every<__is_constructible(T)...>, enable_if_t<Can, int> = 0>
  __KILN_FUNCTION tuple() noexcept(__every<__is_nothrow_constructible(T)...>) : __slots<0, T...>() {}
  tuple(const tuple&) = default;
  tuple(tuple&&) = default;
  template <class = void>
  __KILN_FUNCTION tuple(const T&... values) : __slots<0, T...>(0, values...) {}
  template <class... U, enable_if_t<sizeof...(U) == sizeof...(T), int> = 0,
            enable_if_t<conjunction_v<is_convertible<U, T>...>, int> = 0>
  __KILN_FUNCTION tuple(U&&... values) : __slots<0, T...>(0, static_cast<U&&>(values)...) {}
  template <class A, class B>
  __KILN_FUNCTION tuple(const pair<A, B>& other) : __slots<0, T...>(0, other.first, other.second) {}
  template <class... U, enable_if_t<sizeof...(U) == sizeof...(T), int> = 0>
  __KILN_FUNCTION tuple(const tuple<U...>& other)
      : tuple(other, index_sequence_for<T...>(), nullptr) {}
  template <class A, class B>
  __KILN_FUNCTION tuple(pair<A, B>&& other)
      : __slots<0, T...>(0, static_cast<A&&>(other.first), static_cast<B&&>(other.second)) {}
  // A tuple of one element is made of the other tuple as a whole, if it can be.
  template <class... U,
            enable_if_t<sizeof...(U) == sizeof...(T) && !is_same_v<tuple<U...>, tuple>, int> = 0,
            enable_if_t<sizeof...(T) != 1 || !__every<is_convertible_v<tuple<U...>, T>...>, int> = 0>
  __KILN_FUNCTION tuple(tuple<U...>&& other)
      : tuple(static_cast<tuple<U...>&&>(other), index_sequence_for<T...>(), nullptr) {}
  // In order and through references, as `tie(a, b) = tie(b, c)` needs.
  __KILN_FUNCTION tuple& operator=(typename __assignments<tuple, T...>::__copied other) noexcept(
      __every<__is_nothrow_assignable(T&, const T&)...>) {
    return __assign(other, index_sequence_for<T...>());
  }
  __KILN_FUNCTION tuple& operator=(typename __assignments<tuple, T...>::__moved other) noexcept(
      __every<__is_nothrow_assignable(T&, T)...>) {
    return __assign(static_cast<tuple&&>(other), index_sequence_for<T...>());
  }
  template <class... U>
  __KILN_FUNCTION tuple& operator=(const tuple<U...>& other) {
    return __assign(other, index_sequence_for<T...>());
  }
  template <class... U, enable_if_t<!is_same_v<tuple<U...>, tuple>, int> = 0>
  __KILN_FUNCTION tuple& operator=(tuple<U...>&& other) {
    return __assign(static_cast<tuple<U...>&&>(other), index_sequence_for<T...>());
  }
  template <class A, class B>
  __KILN_FUNCTION tuple& operator=(pair<A, B>&& other) {
    return *this = tuple<A&&, B&&>(static_cast<A&&>(other.first), static_cast<B&&>(other.second));
  }
  template <class A, class B>
  __KILN_FUNCTION tuple& operator=(const pair<A, B>& other) {
    return *this = tuple<const A&, const B&>(other.first, other.second);
  }
  __KILN_FUNCTION void swap(tuple& other) { __swap(other, index_sequence_for<T...>()); }

 private:
  template <class Other, size_t... I>
  __KILN_FUNCTION tuple(Other&& other, index_sequence<I...>, nullptr_t)
      : __slots<0, T...>(0, std::get<I>(static_cast<Other&&>(other))...) {}
  template <class Other, size_t... I>
  __KILN_FUNCTION tuple& __assign(Other&& other, index_sequence<I...>) {
    (void)initializer_list<int>{
        (std::get<I>(*this) = std::get<I>(static_cast<Other&&>(other)), 0)...};
    return *this;
  }
  template <size_t... I>
  __KILN_FUNCTION void __swap(tuple& other, index_sequence<I...>) {
    using std::swap;
    (void)initializer_list<int>{(swap(std::get<I>(*this), std::get<I>(other)), 0)...};
  }
};
template <>
struct tuple<> {
  __KILN_FUNCTION void swap(tuple&) {}
};
template <class... T>
__KILN_FUNCTION void swap(tuple<T...>& a, tuple<T...>& b) {
  a.swap(b);
}
#if __cplusplus >= 201703L
template <class... T>
tuple(T...) -> tuple<T...>;
#endif
template <class... T>
struct tuple_size<tuple<T...>> : integral_constant<size_t, sizeof...(T)> {};
template <size_t I, class... T>
struct tuple_element<I, tuple<T...>> : decltype(std::__type_in<I>(declval<tuple<T...>*>())) {};
template <class... T>
__KILN_FUNCTION tuple<typename __unwrapped<T>::type...> make_tuple(T... values) {
  return {values...};
}
template <class... T>
__KILN_FUNCTION tuple<T&...> tie(T&... values) {
  return {values...};
}

template <class... T>
__KILN_FUNCTION tuple<T&&...> forward_as_tuple(T&&... values) {
  return {static_cast<T&&>(values)...};
}
__KILN_CONST_TUPLE((class... T), tuple<T...>)

struct __ignored {
  template <class T>
  __KILN_FUNCTION const __ignored& operator=(const T&) const {
    return *this;
  }
};
constexpr __ignored ignore{};

template <class T>
using __indices_of = make_index_sequence<tuple_size_v<remove_cvref_t<T>>>;

// Unqualified, so that it finds the `get` of an <array> that is included later.
template <class F, class T, size_t... I>
__KILN_FUNCTION decltype(auto) __apply(F&& f, T&& t, index_sequence<I...>) {
  return f(get<I>(static_cast<T&&>(t))...);
}
template <class F, class T>
__KILN_FUNCTION decltype(auto) apply(F&& f, T&& t) {
  return std::__apply(f, static_cast<T&&>(t), __indices_of<T>());
}
template <class Made, class T>
__KILN_FUNCTION Made make_from_tuple(T&& t) {
  return std::apply([](auto&&... values) { return Made(static_cast<decltype(values)>(values)...); },
                    static_cast<T&&>(t));
}

template <class A, class B, size_t... I, size_t... J>
__KILN_FUNCTION auto __join(const A& a, const B& b, index_sequence<I...>, index_sequence<J...>) {
  return tuple<tuple_element_t<I, A>..., tuple_element_t<J, B>...>(get<I>(a)..., get<J>(b)...);
}
__KILN_FUNCTION tuple<> tuple_cat() {
  return {};
}
template <class A>
__KILN_FUNCTION auto tuple_cat(const A& a) {
  return std::__join(a, tuple<>(), __indices_of<A>(), index_sequence<>());
}
template <class A, class B, class... Rest>
__KILN_FUNCTION auto tuple_cat(const A& a, const B& b, const Rest&... rest) {
  return tuple_cat(std::__join(a, b, __indices_of<A>(), __indices_of<B>()), rest...);
}

template <class A, class B, size_t... I>
__KILN_FUNCTION bool __equal(const A& a, const B& b, index_sequence<I...>) {
  bool equal = true;
  (void)initializer_list<bool>{equal = equal && std::get<I>(a) == std::get<I>(b)...};
  return equal;
}
template <class A, class B, size_t... I>
__KILN_FUNCTION bool __before(const A& a, const B& b, index_sequence<I...>) {
  int order = 0;
  (void)initializer_list<int>{order = order != 0 ? order
                                                 : (std::get<I>(b) < std::get<I>(a)) -
                                                       (std::get<I>(a) < std::get<I>(b))...};
  return order < 0;
}
template <class... T, class... U>
__KILN_FUNCTION bool operator==(const tuple<T...>& a, const tuple<U...>& b) {
  return std::__equal(a, b, index_sequence_for<T...>());
}
template <class... T, class... U>
__KILN_FUNCTION bool operator<(const tuple<T...>& a, const tuple<U...>& b) {
  return std::__before(a, b, index_sequence_for<T...>());
}
__KILN_COMPARISONS((class... T, class... U), (const tuple<T...>& a, const tuple<U...>& b))
}  // namespace std

#endif
