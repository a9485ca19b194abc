// <optional> of a trivially copyable type, laid out as libstdc++'s is.
#ifndef __KILN_OPTIONAL_H
#define __KILN_OPTIONAL_H
#if __cplusplus >= 201703L

#include <utility>

namespace std {
struct nullopt_t {
  __KILN_FUNCTION explicit nullopt_t(int) {}
};
constexpr nullopt_t nullopt{0};

template <class T>
class optional {
  union {
    char __nothing;
    T __value;
  };
  // A derived class does not put its members into the padding.
  union {
    bool __engaged;
    char __padding[alignof(T)];
  };

 public:
  using value_type = T;
  __KILN_FUNCTION optional() noexcept : __nothing(), __engaged(false) {}
  __KILN_FUNCTION optional(nullopt_t) : optional() {}
  template <class... A>
  __KILN_FUNCTION explicit optional(in_place_t, A&&... a)
      : __value(static_cast<A&&>(a)...), __engaged(true) {}
  template <class U = T,
            enable_if_t<is_convertible_v<U, T> && !is_same_v<decay_t<U>, optional>, int> = 0>
  __KILN_FUNCTION optional(U&& value) : optional(in_place_t(), static_cast<U&&>(value)) {}
  // For a bool, releases of libstdc++ differ in whether that is the value or its presence.
  template <class U, enable_if_t<is_convertible_v<U, T> && !is_same_v<const T, const bool>, int> = 0>
  __KILN_FUNCTION optional(const optional<U>& other)
      : optional(other ? optional(*other) : optional()) {}

  __KILN_FUNCTION bool has_value() const { return __engaged; }
  __KILN_FUNCTION explicit operator bool() const { return __engaged; }
  __KILN_FUNCTION T& operator*() { return __value; }
  __KILN_FUNCTION const T& operator*() const { return __value; }
  __KILN_FUNCTION T* operator->() { return std::addressof(__value); }
  __KILN_FUNCTION const T* operator->() const { return std::addressof(__value); }
  __KILN_FUNCTION T& value() { return __engaged ? __value : (__trap(), __value); }
  __KILN_FUNCTION const T& value() const { return __engaged ? __value : (__trap(), __value); }
  template <class U>
  __KILN_FUNCTION T value_or(U&& other) const {
    return __engaged ? __value : static_cast<T>(static_cast<U&&>(other));
  }
  template <class... A>
  __KILN_FUNCTION T& emplace(A&&... a) {
    return *(*this = optional(in_place_t(), static_cast<A&&>(a)...));
  }
  __KILN_FUNCTION void reset() { *this = optional(); }
  __KILN_FUNCTION void swap(optional& other) { std::swap(*this, other); }
};
template <class T>
optional(T) -> optional<T>;
template <class T>
__KILN_FUNCTION optional<T> make_optional(T value) {
  return value;
}

// An empty one is less than any value.
#define __KILN_OPTIONAL_COMPARISON(op)                                                    \
  __KILN_COMPARISON((class T, class U), op, (const optional<T>& a, const optional<U>& b), \
                    a&& b ? *a op* b : bool(a) op bool(b))                                \
  __KILN_COMPARISON((class T, class U), op, (const optional<T>& a, const U& b),           \
                    a ? *a op b : 0 op 1)                                                 \
  __KILN_COMPARISON((class T, class U), op, (const T& a, const optional<U>& b),           \
                    b ? a op* b : 1 op 0)                                                 \
  __KILN_COMPARISON((class T), op, (const optional<T>& a, nullopt_t), int(bool(a)) op 0)  \
  __KILN_COMPARISON((class T), op, (nullopt_t, const optional<T>& b), 0 op int(bool(b)))
__KILN_OPTIONAL_COMPARISON(==)
__KILN_OPTIONAL_COMPARISON(!=)
__KILN_OPTIONAL_COMPARISON(<)
__KILN_OPTIONAL_COMPARISON(<=)
__KILN_OPTIONAL_COMPARISON(>)
__KILN_OPTIONAL_COMPARISON(>=)
}  // namespace std

#endif
#endif
