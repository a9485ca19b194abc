// <concepts>.
#ifndef __KILN_CONCEPTS_H
#define __KILN_CONCEPTS_H
#if __cplusplus >= 202002L

#include <type_traits>

namespace std {
template <class T, class U>
concept __same = is_same_v<T, U>;
template <class T, class U>
concept same_as = __same<T, U> && __same<U, T>;
template <class T, class Base>
concept derived_from =
    is_base_of_v<Base, T> && is_convertible_v<const volatile T*, const volatile Base*>;
template <class T, class U>
concept convertible_to = is_convertible_v<T, U> && requires { static_cast<U>(declval<T>()); };
template <class T>
concept integral = is_integral_v<T>;
template <class T>
concept signed_integral = integral<T> && is_signed_v<T>;
template <class T>
concept unsigned_integral = integral<T> && !is_signed_v<T>;
template <class T>
concept floating_point = is_floating_point_v<T>;
template <class T>
concept destructible = is_nothrow_destructible_v<T>;
template <class T, class... A>
concept constructible_from = destructible<T> && is_constructible_v<T, A...>;
template <class F, class... A>
concept invocable = is_invocable_v<F, A...>;
template <class F, class... A>
concept regular_invocable = invocable<F, A...>;
template <class F, class... A>
concept predicate = invocable<F, A...> && convertible_to<invoke_result_t<F, A...>, bool>;
}  // namespace std

#endif
#endif
