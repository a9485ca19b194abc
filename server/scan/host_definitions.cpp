#include "server/scan/host_definitions.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "proto/source/lexer.hpp"

namespace kiln::server {
namespace {

// Follows one declaration at namespace scope, up to its `;` or its first `{`.
class DeclarationHead {
 public:
  void take(const proto::Token& token) {
    if (token.kind == proto::Token::Kind::identifier && !is_named_) return take_word(token.raw);
    if (!is_named_ && token.is("(")) is_function_ = true;
    if (is_function_ && parentheses_ == 0 && token.is("=")) {
      is_function_ = false;
      is_pointer_ = true;
    }
    parentheses_ += static_cast<int>(token.is("(")) - static_cast<int>(token.is(")"));
    if (token.is("(") || token.is("=") || token.is("[")) is_named_ = true;
    if (token.kind == proto::Token::Kind::literal && is_extern_ && !is_named_) is_linkage_ = true;
  }

  [[nodiscard]] bool is_in_parentheses() const { return parentheses_ > 0; }

  /// Whether its `{` holds further declarations.
  [[nodiscard]] bool opens_a_scope() const { return is_namespace_ || (is_linkage_ && words_ == 1); }

  /// The last word before its parameters or its value, if it defines something for the host.
  [[nodiscard]] std::string_view defined_for_host(bool has_body) const {
    const bool defines = is_function_ ? has_body && !is_static_
                                      : !is_extern_ && !is_const_ && (words_ > 1 || is_pointer_);
    return defines && !is_harmless_ ? name_ : "";
  }

 private:
  void take_word(std::string_view word) {
    // A word in capitals may be a macro for an execution space.
    const bool may_be_a_macro = word.size() > 2 && std::ranges::none_of(word, [](unsigned char c) {
                                  return std::islower(c);
                                });
    is_harmless_ = is_harmless_ || may_be_a_macro ||
                   matches_any(word,
                               "__*__ class constexpr enum inline namespace static_assert struct "
                               "template typedef union using");
    is_namespace_ = is_namespace_ || word == "namespace";
    is_extern_ = is_extern_ || word == "extern";
    is_static_ = is_static_ || word == "static";
    is_const_ = is_const_ || word == "const";
    name_ = word;
    ++words_;
  }

  std::string_view name_;
  int words_ = 0;
  int parentheses_ = 0;
  bool is_named_ = false;
  bool is_function_ = false;
  bool is_pointer_ = false;  // To a function, as in `void (*hook)() = f`.
  bool is_harmless_ = false;
  bool is_namespace_ = false;
  bool is_linkage_ = false;
  bool is_extern_ = false;
  bool is_static_ = false;
  bool is_const_ = false;
};

}  // namespace

std::string host_definition(const proto::SourceSet& sources) {
  const std::string_view text = sources.main_contents().text();
  proto::Lexer lexer(text);
  DeclarationHead head;
  std::size_t depth = 0;  // In the braces of a body or a value.
  for (auto token = lexer.next(); token.kind != proto::Token::Kind::end; token = lexer.next()) {
    if (token.role != proto::Token::Role::code) continue;
    if (depth > 0) {
      if (token.is("{")) ++depth;
      if (token.is("}")) --depth;
    } else if (head.is_in_parentheses() || !(token.is("{") || token.is(";") || token.is("}"))) {
      head.take(token);
    } else if (const std::string_view name = head.defined_for_host(token.is("{")); !name.empty()) {
      const auto line = 1 + std::count(text.data(), name.data(), '\n');
      return printable(concat(sources.main, ':', line, " has a definition for the host"));
    } else {
      if (token.is("{") && !head.opens_a_scope()) depth = 1;
      head = {};
    }
  }
  return {};
}

}  // namespace kiln::server
