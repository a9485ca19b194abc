// The rest of <type_traits>, which few kernels use.
#ifndef __KILN_RARE_TRAITS_H
#define __KILN_RARE_TRAITS_H

#include <kiln-traits.h>

namespace std {
__KILN_TRANSFORM(add_cv, const volatile T)
__KILN_TRANSFORM(add_rvalue_reference,
                 conditional_t<is_void_v<T>, T, conditional_t<is_void_v<T>, int, T>&&>)
__KILN_TRAIT(is_object, !is_function_v<T> && !is_reference_v<T> && !is_void_v<T>)
__KILN_TRAIT(is_compound, !is_fundamental_v<T>)
__KILN_TRAIT(is_member_function_pointer, is_function_v<typename __member<remove_cv_t<T>>::type>)
__KILN_TRAIT(is_member_object_pointer, is_member_pointer_v<T> && !is_member_function_pointer_v<T>)
__KILN_TRAIT(is_final, __is_final(T))
__KILN_TRAIT(is_aggregate, __is_aggregate(T))
__KILN_TRAIT(is_literal_type, __is_literal_type(T))
__KILN_TRAIT(is_destructible, __is_destructible(T))
__KILN_TRAIT(is_nothrow_destructible, __is_nothrow_destructible(T))
__KILN_TRAIT(has_virtual_destructor, __has_virtual_destructor(T))
__KILN_TRAIT(has_unique_object_representations, __has_unique_object_representations(T))
__KILN_RELATION(is_trivially_constructible, __is_trivially_constructible)
__KILN_RELATION(is_nothrow_constructible, __is_nothrow_constructible)
__KILN_PAIR_TRAIT(is_trivially_assignable, __is_trivially_assignable)
__KILN_PAIR_TRAIT(is_nothrow_assignable, __is_nothrow_assignable)

#define __KILN_MOVES(is)                                                                    \
  __KILN_TRAIT(is##_move_constructible, is##_constructible_v<T, add_rvalue_reference_t<T>>) \
  __KILN_TRAIT(is##_move_assignable,                                                        \
               is##_assignable_v<add_lvalue_reference_t<T>, add_rvalue_reference_t<T>>)     \
  __KILN_TRAIT(is##_copy_assignable,                                                        \
               is##_assignable_v<add_lvalue_reference_t<T>, add_lvalue_reference_t<const T>>)
#define __KILN_SPECIAL_MEMBERS(is)                                                                \
  __KILN_TRAIT(is##_default_constructible, is##_constructible_v<T>)                               \
  __KILN_TRAIT(is##_copy_constructible, is##_constructible_v<T, add_lvalue_reference_t<const T>>) \
  __KILN_MOVES(is)
__KILN_MOVES(is)
__KILN_SPECIAL_MEMBERS(is_trivially)
__KILN_SPECIAL_MEMBERS(is_nothrow)

template <class T, bool = is_array_v<T>>
struct remove_all_extents : type_identity<T> {};
template <class T>
struct remove_all_extents<T, true> : remove_all_extents<remove_extent_t<T>> {};
template <class T>
using remove_all_extents_t = typename remove_all_extents<T>::type;
template <class T, bool = is_array_v<T>>
struct rank : integral_constant<size_t, 0> {};
template <class T>
struct rank<T, true> : integral_constant<size_t, 1 + rank<remove_extent_t<T>>::value> {};
template <class T>
constexpr size_t rank_v = rank<T>::value;
template <class T, unsigned I = 0>
struct extent : extent<remove_extent_t<T>, I - 1> {};
template <class T>
struct extent<T, 0> : integral_constant<size_t, 0> {};
template <class T, size_t N>
struct extent<T[N], 0> : integral_constant<size_t, N> {};
template <class T, unsigned I = 0>
constexpr size_t extent_v = extent<T, I>::value;
__KILN_TRAIT(is_bounded_array, extent_v<T> != 0)
__KILN_TRAIT(is_unbounded_array, is_array_v<T>&& extent_v<T> == 0)

template <size_t Size, size_t Alignment = 16>
struct aligned_storage {
  union type {
    alignas(Alignment) unsigned char __bytes[Size];
  };
};
template <size_t Size, size_t Alignment = 16>
using aligned_storage_t = typename aligned_storage<Size, Alignment>::type;

template <class F, class... A>
__KILN_FUNCTION auto __call(F&& f, A&&... a)
    -> decltype(static_cast<F&&>(f)(static_cast<A&&>(a)...)) {
  return static_cast<F&&>(f)(static_cast<A&&>(a)...);
}
template <class C, class T, enable_if_t<is_base_of_v<C, decay_t<T>>, int> = 0>
__KILN_FUNCTION T&& __object(T&& object) {
  return static_cast<T&&>(object);
}
template <class C, class T>
__KILN_FUNCTION T& __object(T* object) {
  return *object;
}
template <class M, class C, class T, class... A>
__KILN_FUNCTION auto __call(M C::* m, T&& t, A&&... a)
    -> decltype((std::__object<C>(static_cast<T&&>(t)).*m)(static_cast<A&&>(a)...)) {
  return (std::__object<C>(static_cast<T&&>(t)).*m)(static_cast<A&&>(a)...);
}
template <class M, class C, class T, enable_if_t<!is_function_v<M>, int> = 0>
__KILN_FUNCTION auto __call(M C::* m, T&& t) -> decltype(std::__object<C>(static_cast<T&&>(t)).*m) {
  return std::__object<C>(static_cast<T&&>(t)).*m;
}

template <class Void, class... T>
struct __result {
  template <class>
  using __gives = false_type;
};
template <class... T>
struct __result<void_t<decltype(std::__call(declval<T>()...))>, T...> {
  using type = decltype(std::__call(declval<T>()...));
  template <class R>
  using __gives = bool_constant<is_void_v<R> || is_convertible_v<type, R>>;
};
template <class F, class... A>
struct invoke_result : __result<void, F, A...> {};
template <class F, class... A>
using invoke_result_t = typename invoke_result<F, A...>::type;
template <class>
struct result_of;
template <class F, class... A>
struct result_of<F(A...)> : invoke_result<F, A...> {};
template <class T>
using result_of_t = typename result_of<T>::type;
template <class R, class F, class... A>
struct is_invocable_r : invoke_result<F, A...>::template __gives<R> {};
template <class R, class F, class... A>
constexpr bool is_invocable_r_v = is_invocable_r<R, F, A...>::value;
template <class F, class... A>
struct is_invocable : is_invocable_r<void, F, A...> {};
template <class F, class... A>
constexpr bool is_invocable_v = is_invocable<F, A...>::value;

#if __cplusplus >= 202002L
__KILN_FUNCTION bool is_constant_evaluated() noexcept {
  return __builtin_is_constant_evaluated();
}
#endif
}  // namespace std

#endif
