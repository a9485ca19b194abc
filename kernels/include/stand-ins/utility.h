// <utility>. NVRTC has move and forward.
#ifndef __KILN_UTILITY_H
#define __KILN_UTILITY_H

#include <kiln-traits.h>
#if __has_include(<cuda/std/__cccl/version.h>)
#include <cuda/std/__cccl/version.h>
#endif

namespace std {
// The other comparisons, from == and <. Each argument is in parentheses.
#define __KILN_BARE(...) __VA_ARGS__
#define __KILN_COMPARISON(head, op, parameters, result) \
  template <__KILN_BARE head>                           \
  __KILN_FUNCTION bool operator op parameters {         \
    return result;                                      \
  }
#define __KILN_COMPARISONS(head, parameters)         \
  __KILN_COMPARISON(head, !=, parameters, !(a == b)) \
  __KILN_COMPARISON(head, >, parameters, b < a)      \
  __KILN_COMPARISON(head, <=, parameters, !(b < a))  \
  __KILN_COMPARISON(head, >=, parameters, !(a < b))

template <class T>
__KILN_FUNCTION void swap(T& a, T& b) {
  T old = static_cast<T&&>(a);
  a = static_cast<T&&>(b);
  b = static_cast<T&&>(old);
}
template <class T, size_t N>
__KILN_FUNCTION void swap(T (&a)[N], T (&b)[N]) {
  for (size_t i = 0; i < N; ++i) swap(a[i], b[i]);
}
template <class T, class U = T>
__KILN_FUNCTION T exchange(T& a, U&& b) {
  T old = static_cast<T&&>(a);
  a = static_cast<U&&>(b);
  return old;
}

template <class T>
__KILN_FUNCTION const T& as_const(T& value) noexcept {
  return value;
}
template <class T>
__KILN_FUNCTION T* addressof(T& value) noexcept {
  return __builtin_addressof(value);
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

// The parameters of the assignments of `Self`, which holds `T...`. If its elements cannot be
// assigned, the parameter is one that nothing converts to.
struct __nothing_at_all;
template <class Self, class... T>
struct __assignments {
  using __copied = const conditional_t<conjunction_v<is_assignable<T&, const T&>...>, Self,
                                       __nothing_at_all>&;
  using __moved = conditional_t<conjunction_v<is_assignable<T&, T>...>, Self, __nothing_at_all>&&;
};
template <bool... Each>
constexpr bool __every = conjunction_v<bool_constant<Each>...>;

template <class A, class B>
struct pair {
  using first_type = A;
  using second_type = B;
  A first;
  B second;
  template <class C = A, enable_if_t<is_constructible_v<C> && is_constructible_v<B>, int> = 0>
  __KILN_FUNCTION pair() : first(), second() {}
  __KILN_FUNCTION pair(const A& a, const B& b) : first(a), second(b) {}
  template <class C, class D,
            enable_if_t<is_convertible_v<C, A> && is_convertible_v<D, B>, int> = 0>
  __KILN_FUNCTION pair(C&& a, D&& b) : first(static_cast<C&&>(a)), second(static_cast<D&&>(b)) {}
  template <class C, class D>
  __KILN_FUNCTION pair(const pair<C, D>& other) : first(other.first), second(other.second) {}
  template <class C, class D, enable_if_t<!is_same_v<pair<C, D>, pair>, int> = 0>
  __KILN_FUNCTION pair(pair<C, D>&& other)
      : first(static_cast<C&&>(other.first)), second(static_cast<D&&>(other.second)) {}
  pair(const pair&) = default;
  pair(pair&&) = default;
#if __cplusplus >= 202002L
  // From C++20 on, nvcc takes no pair for trivially copyable, not even one that cannot be assigned.
  __KILN_FUNCTION pair& operator=(const volatile pair&)
    requires false
  {
    return *this;
  }
#endif
  // Not defaulted: a pair of references can be assigned, and the assignments are not trivial.
  __KILN_FUNCTION pair& operator=(typename __assignments<pair, A, B>::__copied other) noexcept(
      __cplusplus >= 202002L && __is_nothrow_assignable(A&, const A&) &&
      __is_nothrow_assignable(B&, const B&)) {
    first = other.first;
    second = other.second;
    return *this;
  }
  __KILN_FUNCTION pair& operator=(typename __assignments<pair, A, B>::__moved other) noexcept(
      __is_nothrow_assignable(A&, A) && __is_nothrow_assignable(B&, B)) {
    first = static_cast<A&&>(other.first);
    second = static_cast<B&&>(other.second);
    return *this;
  }
  __KILN_FUNCTION void swap(pair& other) {
    using std::swap;
    swap(first, other.first);
    swap(second, other.second);
  }
};
template <class A, class B>
__KILN_FUNCTION void swap(pair<A, B>& a, pair<A, B>& b) {
  a.swap(b);
}
#if __cplusplus >= 201703L
template <class A, class B>
pair(A, B) -> pair<A, B>;
#endif
template <class T>
struct __unwrapped {  // <functional> makes a reference of a reference_wrapper.
  using type = T;
};
template <class A, class B>
__KILN_FUNCTION pair<typename __unwrapped<A>::type, typename __unwrapped<B>::type> make_pair(A a, B b) {
  return {a, b};
}
template <class A, class B>
__KILN_FUNCTION bool operator==(const pair<A, B>& a, const pair<A, B>& b) {
  return a.first == b.first && a.second == b.second;
}
template <class A, class B>
__KILN_FUNCTION bool operator<(const pair<A, B>& a, const pair<A, B>& b) {
  return a.first < b.first || (!(b.first < a.first) && a.second < b.second);
}
__KILN_COMPARISONS((class A, class B), (const pair<A, B>& a, const pair<A, B>& b))

// As <cuda/std/tuple> declares them.
#if defined(CCCL_VERSION) && CCCL_VERSION >= 3002000
template <class>
struct tuple_size;
template <size_t, class>
struct tuple_element;
#else
template <class...>
struct tuple_size;
template <size_t, class...>
struct tuple_element;
#endif
template <class T>
constexpr size_t tuple_size_v = tuple_size<T>::value;
template <size_t I, class T>
using tuple_element_t = typename tuple_element<I, T>::type;

// Not for every const T: <cuda/std/tuple> has specialisations of its own.
#define __KILN_CONST_TUPLE(head, ...)                                \
  template <__KILN_BARE head>                                        \
  struct tuple_size<const __VA_ARGS__> : tuple_size<__VA_ARGS__> {}; \
  template <size_t I, __KILN_BARE head>                              \
  struct tuple_element<I, const __VA_ARGS__> : add_const<tuple_element_t<I, __VA_ARGS__>> {};

template <class A, class B>
struct tuple_size<pair<A, B>> : integral_constant<size_t, 2> {};
template <size_t I, class A, class B>
struct tuple_element<I, pair<A, B>> : conditional<I == 0, A, B> {};
__KILN_CONST_TUPLE((class A, class B), pair<A, B>)
#define __KILN_GET_OF_PAIR(index, member, T, cv, ref)                     \
  template <size_t I, class A, class B, enable_if_t<I == index, int> = 0> \
  __KILN_FUNCTION cv T ref get(cv pair<A, B> ref p) {                     \
    return static_cast<cv T ref>(p.member);                               \
  }
#define __KILN_GETS_OF_PAIR(cv, ref) \
  __KILN_GET_OF_PAIR(0, first, A, cv, ref) __KILN_GET_OF_PAIR(1, second, B, cv, ref)
__KILN_GETS_OF_PAIR(, &)
__KILN_GETS_OF_PAIR(const, &)
__KILN_GETS_OF_PAIR(, &&)

#if __cplusplus >= 201703L
struct in_place_t {};
constexpr in_place_t in_place{};
#endif

#if __cplusplus >= 202002L
template <class A, class B>
__KILN_FUNCTION bool cmp_less(A a, B b) noexcept {
  return (a > 0) != (b > 0) ? b > 0
         : a <= 0           ? static_cast<long long>(a) < static_cast<long long>(b)
                  : static_cast<unsigned long long>(a) < static_cast<unsigned long long>(b);
}
#define __KILN_INTEGER_COMPARISON(name, result)  \
  template <class A, class B>                    \
  __KILN_FUNCTION bool name(A a, B b) noexcept { \
    return result;                               \
  }
__KILN_INTEGER_COMPARISON(cmp_greater, cmp_less(b, a))
__KILN_INTEGER_COMPARISON(cmp_less_equal, !cmp_less(b, a))
__KILN_INTEGER_COMPARISON(cmp_greater_equal, !cmp_less(a, b))
__KILN_INTEGER_COMPARISON(cmp_not_equal, cmp_less(a, b) || cmp_less(b, a))
__KILN_INTEGER_COMPARISON(cmp_equal, !cmp_not_equal(a, b))
template <class T, class A>
__KILN_FUNCTION bool in_range(A a) noexcept {
  return cmp_equal(static_cast<T>(a), a);
}
#endif
}  // namespace std

#endif
