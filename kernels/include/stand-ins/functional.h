// <functional>, without what allocates.
#ifndef __KILN_FUNCTIONAL_H
#define __KILN_FUNCTIONAL_H

#include <type_traits>
#include <utility>

namespace std {
#define __KILN_OPERATOR(name, Result, op)                             \
  template <class T = void>                                           \
  struct name {                                                       \
    __KILN_FUNCTION Result operator()(const T& a, const T& b) const { \
      return a op b;                                                  \
    }                                                                 \
  };                                                                  \
  template <>                                                         \
  struct name<void> {                                                 \
    template <class T, class U>                                       \
    __KILN_FUNCTION auto operator()(const T& a, const U& b) const {   \
      return a op b;                                                  \
    }                                                                 \
  };
#define __KILN_PREFIX_OPERATOR(name, Result, op)          \
  template <class T = void>                               \
  struct name {                                           \
    __KILN_FUNCTION Result operator()(const T& a) const { \
      return op a;                                        \
    }                                                     \
  };                                                      \
  template <>                                             \
  struct name<void> {                                     \
    template <class T>                                    \
    __KILN_FUNCTION auto operator()(const T& a) const {   \
      return op a;                                        \
    }                                                     \
  };
__KILN_OPERATOR(plus, T, +)
__KILN_OPERATOR(minus, T, -)
__KILN_OPERATOR(multiplies, T, *)
__KILN_OPERATOR(divides, T, /)
__KILN_OPERATOR(modulus, T, %)
__KILN_OPERATOR(bit_and, T, &)
__KILN_OPERATOR(bit_or, T, |)
__KILN_OPERATOR(bit_xor, T, ^)
__KILN_OPERATOR(equal_to, bool, ==)
__KILN_OPERATOR(not_equal_to, bool, !=)
__KILN_OPERATOR(less, bool, <)
__KILN_OPERATOR(less_equal, bool, <=)
__KILN_OPERATOR(greater, bool, >)
__KILN_OPERATOR(greater_equal, bool, >=)
__KILN_OPERATOR(logical_and, bool, &&)
__KILN_OPERATOR(logical_or, bool, ||)
__KILN_PREFIX_OPERATOR(negate, T, -)
__KILN_PREFIX_OPERATOR(bit_not, T, ~)
__KILN_PREFIX_OPERATOR(logical_not, bool, !)

#if __cplusplus >= 201703L
template <class F, class... A>
__KILN_FUNCTION invoke_result_t<F, A...> invoke(F&& f, A&&... a) {
  return std::__call(static_cast<F&&>(f), static_cast<A&&>(a)...);
}
#endif

#if __cplusplus >= 202002L
struct identity {
  template <class T>
  __KILN_FUNCTION T&& operator()(T&& value) const noexcept {
    return static_cast<T&&>(value);
  }
};

template <class T>
class reference_wrapper {
  T* __target;

 public:
  using type = T;
  __KILN_FUNCTION reference_wrapper(T& target) noexcept : __target(std::addressof(target)) {}
  __KILN_FUNCTION operator T&() const noexcept { return *__target; }
  __KILN_FUNCTION T& get() const noexcept { return *__target; }
  template <class... A>
  __KILN_FUNCTION invoke_result_t<T&, A...> operator()(A&&... a) const {
    return std::__call(get(), static_cast<A&&>(a)...);
  }
};
template <class T>
struct __unwrapped<reference_wrapper<T>> {
  using type = T&;
};
template <class T>
__KILN_FUNCTION reference_wrapper<T> ref(T& target) noexcept {
  return target;
}
template <class T>
__KILN_FUNCTION reference_wrapper<const T> cref(const T& target) noexcept {
  return target;
}
#endif
}  // namespace std

#endif
