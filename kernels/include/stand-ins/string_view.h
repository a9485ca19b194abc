// <string_view>, laid out as libstdc++'s is: the size, then the pointer.
#ifndef __KILN_STRING_VIEW_H
#define __KILN_STRING_VIEW_H
#if __cplusplus >= 201703L

#include <iterator>

namespace std {
template <class C>
struct char_traits {
  static __KILN_FUNCTION size_t length(const C* text) {
    size_t n = 0;
    while (text[n] != C()) ++n;
    return n;
  }
};

template <class C, class Traits = char_traits<C>>
class basic_string_view {
  using View = basic_string_view;
  size_t __size = 0;
  const C* __data = nullptr;

 public:
  using value_type = C;
  using size_type = size_t;
  using iterator = const C*;
  using const_iterator = const C*;
  static constexpr size_t npos = ~size_t();

  basic_string_view() = default;
  __KILN_FUNCTION basic_string_view(const C* data, size_t size) : __size(size), __data(data) {}
  __KILN_FUNCTION basic_string_view(const C* text) : View(text, Traits::length(text)) {}

  __KILN_FUNCTION const C* data() const { return __data; }
  __KILN_FUNCTION size_t size() const { return __size; }
  __KILN_FUNCTION size_t length() const { return __size; }
  __KILN_FUNCTION bool empty() const { return __size == 0; }
  __KILN_FUNCTION const C* begin() const { return __data; }
  __KILN_FUNCTION const C* end() const { return __data + __size; }
  __KILN_FUNCTION const C& operator[](size_t i) const { return __data[i]; }
  __KILN_FUNCTION const C& front() const { return __data[0]; }
  __KILN_FUNCTION const C& back() const { return __data[__size - 1]; }
  __KILN_FUNCTION void remove_prefix(size_t n) { *this = substr(n); }
  __KILN_FUNCTION void remove_suffix(size_t n) { __size -= n; }
  __KILN_FUNCTION View substr(size_t from = 0, size_t n = npos) const {
    if (from > __size) __trap();
    return {__data + from, n < __size - from ? n : __size - from};
  }
  __KILN_FUNCTION int compare(View other) const {
    using Unsigned = make_unsigned_t<C>;
    for (size_t i = 0; i < __size && i < other.__size; ++i) {
      if (__data[i] != other[i]) return Unsigned(__data[i]) < Unsigned(other[i]) ? -1 : 1;
    }
    return (__size > other.__size) - (__size < other.__size);
  }
  __KILN_FUNCTION bool starts_with(View part) const { return substr(0, part.__size) == part; }
  __KILN_FUNCTION bool ends_with(View part) const {
    return part.__size <= __size && substr(__size - part.__size) == part;
  }
  __KILN_FUNCTION size_t find(View part, size_t from = 0) const {
    for (; from <= __size; ++from) {
      if (substr(from).starts_with(part)) return from;
    }
    return npos;
  }
  __KILN_FUNCTION size_t rfind(View part, size_t from = npos) const {
    from = from < __size ? from : __size;
    while (from != npos && !substr(from).starts_with(part)) --from;
    return from;
  }
  __KILN_FUNCTION size_t find(C letter, size_t from = 0) const {
    return find(View(&letter, 1), from);
  }
  __KILN_FUNCTION size_t rfind(C letter, size_t from = npos) const {
    return rfind(View(&letter, 1), from);
  }

#define __KILN_VIEW_COMPARISON(op) \
  friend __KILN_FUNCTION bool operator op(View a, View b) { return a.compare(b) op 0; }
  __KILN_VIEW_COMPARISON(==)
  __KILN_VIEW_COMPARISON(!=)
  __KILN_VIEW_COMPARISON(<)
  __KILN_VIEW_COMPARISON(<=)
  __KILN_VIEW_COMPARISON(>)
  __KILN_VIEW_COMPARISON(>=)
};
using string_view = basic_string_view<char>;

inline namespace literals {
inline namespace string_view_literals {
#pragma nv_diagnostic push
#pragma nv_diag_suppress 2506, 20200
__KILN_FUNCTION string_view operator""sv(const char* data, size_t size) {
  return {data, size};
}
#pragma nv_diagnostic pop
}  // namespace string_view_literals
}  // namespace literals
}  // namespace std

#endif
#endif
