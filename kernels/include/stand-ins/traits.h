// The part of <type_traits> that the other stand-ins need.
#ifndef __KILN_TRAITS_H
#define __KILN_TRAITS_H

#include <cstddef>

#define __KILN_FUNCTION __host__ __device__ constexpr

namespace std {
template <class T, T V>
struct integral_constant {
  static constexpr T value = V;
  using value_type = T;
  using type = integral_constant;
  __host__ __device__ constexpr operator T() const noexcept { return V; }
  __host__ __device__ constexpr T operator()() const noexcept { return V; }
};
template <bool V>
using bool_constant = integral_constant<bool, V>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;
template <class...>
using void_t = void;
template <class T>
__host__ __device__ T&& declval() noexcept;

template <bool, class T = void>
struct enable_if {};
template <class T>
struct enable_if<true, T> {
  using type = T;
};
template <bool C, class T = void>
using enable_if_t = typename enable_if<C, T>::type;
template <bool, class T, class>
struct conditional {
  using type = T;
};
template <class T, class F>
struct conditional<false, T, F> {
  using type = F;
};
template <bool C, class T, class F>
using conditional_t = typename conditional<C, T, F>::type;

template <class T>
struct remove_const {
  using type = T;
};
template <class T>
struct remove_const<const T> {
  using type = T;
};
template <class T>
using remove_const_t = typename remove_const<T>::type;

template <class T>
struct remove_volatile {
  using type = T;
};
template <class T>
struct remove_volatile<volatile T> {
  using type = T;
};
template <class T>
using remove_volatile_t = typename remove_volatile<T>::type;

template <class T>
struct remove_reference {
  using type = T;
};
template <class T>
struct remove_reference<T&> {
  using type = T;
};
template <class T>
struct remove_reference<T&&> {
  using type = T;
};
template <class T>
using remove_reference_t = typename remove_reference<T>::type;

template <class T>
struct remove_pointer {
  using type = T;
};
template <class T>
struct remove_pointer<T*> {
  using type = T;
};
template <class T>
struct remove_pointer<T* const> {
  using type = T;
};
template <class T>
struct remove_pointer<T* volatile> {
  using type = T;
};
template <class T>
struct remove_pointer<T* const volatile> {
  using type = T;
};
template <class T>
using remove_pointer_t = typename remove_pointer<T>::type;

template <class T>
struct remove_extent {
  using type = T;
};
template <class T>
struct remove_extent<T[]> {
  using type = T;
};
template <class T, size_t N>
struct remove_extent<T[N]> {
  using type = T;
};
template <class T>
using remove_extent_t = typename remove_extent<T>::type;

template <class, class>
constexpr bool is_same_v = false;
template <class T>
constexpr bool is_same_v<T, T> = true;
template <class T, class U>
struct is_same : bool_constant<is_same_v<T, U>> {};

#define __KILN_TRANSFORM(name, ...) \
  template <class T>                \
  struct name {                     \
    using type = __VA_ARGS__;       \
  };                                \
  template <class T>                \
  using name##_t = typename name<T>::type;
#define __KILN_TRAIT(name, ...)                  \
  template <class T>                             \
  struct name : bool_constant<(__VA_ARGS__)> {}; \
  template <class T>                             \
  constexpr bool name##_v = name<T>::value;
#define __KILN_RELATION(name, builtin)              \
  template <class T, class... U>                    \
  struct name : bool_constant<builtin(T, U...)> {}; \
  template <class T, class... U>                    \
  constexpr bool name##_v = name<T, U...>::value;
#define __KILN_PAIR_TRAIT(name, builtin)         \
  template <class T, class U>                    \
  struct name : bool_constant<builtin(T, U)> {}; \
  template <class T, class U>                    \
  constexpr bool name##_v = name<T, U>::value;

__KILN_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<T>>)
__KILN_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<T>>)
__KILN_TRANSFORM(type_identity, T)
__KILN_TRANSFORM(add_const, const T)
__KILN_TRANSFORM(add_volatile, volatile T)
__KILN_TRANSFORM(add_pointer, remove_reference_t<T>*)
template <class T, bool = __is_enum(T)>
struct underlying_type {};
template <class T>
struct underlying_type<T, true> {
  using type = __underlying_type(T);
};
template <class T>
using underlying_type_t = typename underlying_type<T>::type;

template <class T, class... List>
constexpr bool __is_among = false;
template <class T, class First, class... Rest>
constexpr bool __is_among<T, First, Rest...> =
    is_same_v<remove_cv_t<T>, First> || __is_among<T, Rest...>;

// To libstdc++, __int128 is an integer only in GNU's dialect.
#ifndef __KILN_ISO
using __widest = __int128;
using __widest_unsigned = unsigned __int128;
#else
using __widest = long long;
using __widest_unsigned = unsigned long long;
#endif

__KILN_TRAIT(is_void, __is_among<T, void>)
__KILN_TRAIT(is_null_pointer, __is_among<T, nullptr_t>)
__KILN_TRAIT(is_floating_point, __is_among<T, float, double, long double>)
template <class T>
constexpr bool __is_unsigned_integer =
    __is_among<T, bool, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long,
               char16_t, char32_t, __widest_unsigned, conditional_t<(char(-1) > 0), char, bool>>;
__KILN_TRAIT(is_integral,
             __is_unsigned_integer<T> ||
                 __is_among<T, char, signed char, short, int, long, long long, wchar_t, __widest>)
__KILN_TRAIT(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
__KILN_TRAIT(is_unsigned, __is_unsigned_integer<T>)
__KILN_TRAIT(is_signed, is_arithmetic_v<T> && !is_unsigned_v<T>)
__KILN_TRAIT(is_const, !is_same_v<T, remove_const_t<T>>)
__KILN_TRAIT(is_volatile, !is_same_v<T, remove_volatile_t<T>>)
__KILN_TRAIT(is_reference, !is_same_v<T, remove_reference_t<T>>)
__KILN_TRAIT(is_pointer, !is_same_v<T, remove_pointer_t<T>>)
__KILN_TRAIT(is_array, !is_same_v<T, remove_extent_t<T>>)
__KILN_TRAIT(is_function, !is_const_v<const T> && !is_reference_v<T>)
__KILN_TRAIT(is_enum, __is_enum(T))
__KILN_TRAIT(is_class, __is_class(T))
__KILN_TRAIT(is_union, __is_union(T))
__KILN_TRAIT(is_empty, __is_empty(T))
__KILN_TRAIT(is_pod, __is_pod(T))
__KILN_TRAIT(is_trivial, __is_trivial(T))
__KILN_TRAIT(is_trivially_copyable, __is_trivially_copyable(T))
__KILN_TRAIT(is_standard_layout, __is_standard_layout(T))
__KILN_TRAIT(is_polymorphic, __is_polymorphic(T))
__KILN_TRAIT(is_abstract, __is_abstract(T))
__KILN_TRAIT(is_fundamental, is_arithmetic_v<T> || is_void_v<T> || is_null_pointer_v<T>)
template <class T>
struct __member {
  using type = void;
};
template <class T, class Class>
struct __member<T Class::*> {
  using type = T;
};
__KILN_TRAIT(is_member_pointer, !is_void_v<typename __member<remove_cv_t<T>>::type>)
__KILN_TRAIT(is_scalar, is_arithmetic_v<T> || is_enum_v<T> || is_pointer_v<T> ||
                            is_null_pointer_v<T> || is_member_pointer_v<T>)
__KILN_TRANSFORM(add_lvalue_reference,
                 conditional_t<is_void_v<T>, T, conditional_t<is_void_v<T>, int, T>&>)
__KILN_TRAIT(is_lvalue_reference, is_reference_v<T>&& is_same_v<T, add_lvalue_reference_t<T>>)
__KILN_TRAIT(is_rvalue_reference, is_reference_v<T> && !is_lvalue_reference_v<T>)
__KILN_TRAIT(is_default_constructible, __is_constructible(T))
__KILN_TRAIT(is_copy_constructible, __is_constructible(T, add_lvalue_reference_t<const T>))
__KILN_TRAIT(is_trivially_destructible, __is_trivially_destructible(T))
__KILN_TRAIT(negation, !T::value)
__KILN_RELATION(is_constructible, __is_constructible)
__KILN_PAIR_TRAIT(is_base_of, __is_base_of)
__KILN_PAIR_TRAIT(is_convertible, __is_convertible_to)
__KILN_PAIR_TRAIT(is_assignable, __is_assignable)
template <class T>
struct alignment_of : integral_constant<size_t, alignof(T)> {};
template <class T>
constexpr size_t alignment_of_v = alignof(T);

__KILN_TRANSFORM(
    decay, conditional_t<is_array_v<remove_reference_t<T>> || is_function_v<remove_reference_t<T>>,
                         remove_extent_t<remove_reference_t<T>>*, remove_cvref_t<T>>)

template <class T, class Char, class Short, class Int, class Long, class LongLong>
using __of_same_rank = conditional_t<
    __is_among<T, long long, unsigned long long>, LongLong,
    conditional_t<
        sizeof(T) == 1, Char,
        conditional_t<sizeof(T) == 2, Short,
                      conditional_t<sizeof(T) == 4, Int, enable_if_t<sizeof(T) <= 8, Long>>>>>;
template <class T, class U>
using __as_const_as = conditional_t<is_const_v<T>, const U, U>;
__KILN_TRANSFORM(make_signed,
                 __as_const_as<T, __of_same_rank<T, signed char, short, int, long, long long>>)
__KILN_TRANSFORM(make_unsigned,
                 __as_const_as<T, __of_same_rank<T, unsigned char, unsigned short, unsigned,
                                                 unsigned long, unsigned long long>>)

// With no common type there is no `type`, which overloads rely on.
template <class... T>
struct common_type {};
template <class T, class U, class = void>
struct __common {};
template <class T, class U>
struct __common<T, U, void_t<decltype(true ? declval<T>() : declval<U>())>>
    : decay<decltype(true ? declval<T>() : declval<U>())> {};
template <class Void, class First, class... Rest>
struct __common_rest {};
template <class First, class... Rest>
struct __common_rest<void_t<typename First::type>, First, Rest...>
    : common_type<typename First::type, Rest...> {};
template <class T>
struct common_type<T> : common_type<T, T> {};
template <class T, class U>
struct common_type<T, U> : conditional_t<is_same_v<T, decay_t<T>> && is_same_v<U, decay_t<U>>,
                                         __common<T, U>, common_type<decay_t<T>, decay_t<U>>> {};
template <class T, class U, class V, class... Rest>
struct common_type<T, U, V, Rest...> : __common_rest<void, common_type<T, U>, V, Rest...> {};
template <class... T>
using common_type_t = typename common_type<T...>::type;

template <class...>
struct conjunction : true_type {};
template <class T, class... Rest>
struct conjunction<T, Rest...> : conditional_t<bool(T::value), conjunction<Rest...>, T> {};
template <class... T>
constexpr bool conjunction_v = conjunction<T...>::value;
template <class...>
struct disjunction : false_type {};
template <class T, class... Rest>
struct disjunction<T, Rest...> : conditional_t<bool(T::value), T, disjunction<Rest...>> {};
template <class... T>
constexpr bool disjunction_v = disjunction<T...>::value;
}  // namespace std

#endif
