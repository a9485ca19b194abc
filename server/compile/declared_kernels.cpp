#include "server/compile/declared_kernels.hpp"

#include <algorithm>

#include "proto/source/lexer.hpp"
#include "proto/text.hpp"

namespace kiln::server {
namespace {

using proto::Lexer;
using proto::Token;

constexpr std::size_t most_kernels = 64;
constexpr std::size_t most_parameter_bytes = 300;

// From just after an opening parenthesis, through its partner.
std::string read_parentheses(Lexer& lexer) {
  std::string text = "(";
  const char* last_end = nullptr;
  for (int depth = 1; depth > 0;) {
    const Token token = lexer.next();
    if (token.kind == Token::Kind::end) break;
    if (token.is("(")) ++depth;
    if (token.is(")")) --depth;
    if (last_end != nullptr && last_end != token.raw.data() && depth > 0) text += ' ';
    text += token.text();
    last_end = token.raw.data() + token.raw.size();
  }
  return text.size() <= most_parameter_bytes ? proto::printable(text) : "(...)";
}

// From just after `__global__`. Attributes such as __launch_bounds__(256) can precede the name.
DeclaredKernel read_kernel(Lexer& lexer) {
  Token previous;
  for (Token token = lexer.next(); token.kind != Token::Kind::end && !token.is(";");
       token = lexer.next()) {
    if (token.is("(")) {
      std::string parameters = read_parentheses(lexer);
      if (previous.kind != Token::Kind::identifier) break;
      if (!previous.raw.starts_with("__") || !previous.raw.ends_with("__"))
        return {previous.text(), std::move(parameters)};
    }
    previous = token;
  }
  return {};
}

void add(std::vector<DeclaredKernel>& kernels, DeclaredKernel kernel, const std::string& scope,
         bool is_template) {
  if (kernel.name.empty()) return;
  kernel.name = proto::printable(scope + kernel.name);
  kernel.is_template = is_template;
  if (std::ranges::find(kernels, kernel) == kernels.end()) kernels.push_back(std::move(kernel));
}

void scan(std::string_view text, std::vector<DeclaredKernel>& kernels) {
  std::vector<std::string> scopes;  // For each open brace, what it adds to a name.
  std::string next_scope;
  bool in_namespace_head = false;
  bool is_template = false;
  Lexer lexer(text);
  for (Token token = lexer.next(); token.kind != Token::Kind::end && kernels.size() < most_kernels;
       token = lexer.next()) {
    if (token.starts_line && token.is("#")) {
      lexer.finish_line();
    } else if (token.is("{") || token.is("}") || token.is(";")) {
      if (token.is("{")) scopes.push_back(next_scope);
      if (token.is("}") && !scopes.empty()) scopes.pop_back();
      next_scope.clear();
      in_namespace_head = is_template = false;
    } else if (in_namespace_head && token.kind == Token::Kind::identifier) {
      next_scope += token.text() + "::";
    } else if (token.is("__global__")) {
      add(kernels, read_kernel(lexer), proto::join(scopes, ""), is_template);
    } else {
      in_namespace_head = in_namespace_head || token.is("namespace");
      is_template = is_template || token.is("template");
    }
  }
}

}  // namespace

std::vector<DeclaredKernel> declared_kernels(const proto::SourceSet& sources) {
  std::vector<DeclaredKernel> kernels;
  const proto::Contents& main = sources.main_contents();
  scan(main.text(), kernels);
  for (const auto& [path, entry] : sources.entries) {
    if (entry.contents && entry.contents.get() != &main &&
        proto::last_chance_of("__global__", entry.contents->text())) {
      scan(entry.contents->text(), kernels);
    }
  }
  return kernels;
}

}  // namespace kiln::server
