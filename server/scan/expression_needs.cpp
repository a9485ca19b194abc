#include "server/scan/expression_needs.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "proto/source/lexer.hpp"

namespace kiln::server {
namespace {

// The element of an array is its innermost one, and that of an enum is its integer. A kernel's
// template argument cannot be a type with no name, so the extents come apart from the element.
constexpr std::string_view measuring_templates = R"(
template <int __i, class __First, class... __Rest> struct __kiln_nth : __kiln_nth<__i - 1, __Rest...> {};
template <class __First, class... __Rest> struct __kiln_nth<0, __First, __Rest...> { typedef __First __type; };
template <int __i, class... __All>
__device__ typename __kiln_nth<__i, __All...>::__type __kiln_parameter(void (*)(__All...));
template <class __T, bool = __is_enum(__T)> struct __kiln_plain { typedef __T __type; };
template <class __T> struct __kiln_plain<__T, true> { typedef __underlying_type(__T) __type; };
template <class __T> struct __kiln_plain<__T const, false> : __kiln_plain<__T> {};
template <class __T> struct __kiln_plain<__T volatile, false> : __kiln_plain<__T> {};
template <class __T> struct __kiln_plain<__T const volatile, false> : __kiln_plain<__T> {};
template <class __T> struct __kiln_plain<__T* __restrict__, false> { typedef __T* __type; };
template <class __T> struct __kiln_element : __kiln_plain<__T> { typedef char __extents[sizeof(__T)]; };
template <class __T, unsigned long __n> struct __kiln_element<__T[__n]> : __kiln_element<__T> {
  typedef typename __kiln_element<__T>::__extents __extents[__n];
};
template <class __T> struct __kiln_type;
template <unsigned long, class> struct __kiln_place;
template <class __E, unsigned long __offset, class __Extents>
__global__ void __kiln_field(__kiln_type<__E>*, __kiln_place<__offset, __Extents>*) {}
)";

struct ExpressionNeed {
  std::string_view words;
  std::string_view text;
};

constexpr auto expression_needs = std::to_array<ExpressionNeed>({
    {"__half __half2", "#include <cuda_fp16.h>\n"},
    {"__nv_bfloat16 __nv_bfloat162", "#include <cuda_bf16.h>\n"},
    {"__nv_fp8*", "#include <cuda_fp8.h>\n"},
    {"__kiln_field", measuring_templates},
});

bool has_a_word_among(const std::string& expression, std::string_view words) {
  proto::Lexer lexer(expression);
  for (auto token = lexer.next(); token.kind != proto::Token::Kind::end; token = lexer.next()) {
    if (matches_any(token.raw, words)) return true;
  }
  return false;
}

}  // namespace

std::string declarations_for(std::span<const std::string> expressions) {
  std::string text;
  if (std::ranges::any_of(expressions, [](const std::string& expression) {
        return without_spaces(expression).find("cuda::std::complex<") != std::string::npos;
      }))
    text = "#include <cuda/std/complex>\n";
  for (const ExpressionNeed& need : expression_needs) {
    if (std::ranges::any_of(expressions, [&](const std::string& expression) {
          return has_a_word_among(expression, need.words);
        }))
      text += need.text;
  }
  return text;
}

}  // namespace kiln::server
