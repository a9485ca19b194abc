#include "server/worker/signatures/kernel_declarations.hpp"

#include <algorithm>
#include <optional>
#include <set>

namespace kiln::server {
namespace {

constexpr std::string_view attributes =
    "__attribute__ __declspec __launch_bounds__ __cluster_dims__ __maxnreg__ __block_size__ "
    "alignas "
    "decltype noexcept requires throw";

// Just before the `<` that the `>` at `close` ends.
std::size_t before_arguments(Tokens code, std::size_t close, std::size_t begin) {
  std::size_t at = close;
  for (int depth = 1; depth > 0 && at > begin;) {
    --at;
    depth += (code[at].is(">") ? 1 : 0) - (code[at].is("<") ? 1 : 0);
  }
  return at - 1;
}

// `begin` starts the declaration, and `mark` is its `__global__`. Its name comes before the last
// parentheses that are no attribute's.
std::optional<KernelDeclaration> read_kernel(Tokens code, std::size_t begin, std::size_t mark) {
  constexpr std::size_t max_tokens = 4096;
  std::optional<KernelDeclaration> found;
  for (std::size_t at = mark + 1;
       at < std::min(code.size(), mark + max_tokens) && !code[at].is_among("{ } ; __global__");
       at = code.after(at)) {
    if (found && code[at].is_among("- requires")) break;
    if (!code[at].is("(") || code.after(at) == at + 1) continue;
    const std::size_t name = code[at - 1].is(">") ? before_arguments(code, at - 1, mark) : at - 1;
    if (name <= mark || !code[name].is_word() || code[name].is_among(attributes)) continue;
    const Tokens head = code.part(begin, mark);
    const auto keyword =
        std::ranges::find_if(head, [](const PlacedToken& token) { return token.is("template"); });
    const auto list = static_cast<std::size_t>(keyword - head.begin()) + 1;
    const bool is_template = head[list].is("<") && !head[list + 1].is(">");
    found = {.name = code[name].text(),
             .scope = {},
             .parameters = code.part(at, code.after(at)),
             .is_template = is_template,
             .specialises = keyword != head.end() && !is_template};
  }
  return found;
}

}  // namespace

std::vector<KernelDeclaration> kernel_declarations(const TokenizedFile& file) {
  std::set<std::string_view> marks = {"__global__"};
  for (const Tokens directive : file.directives) {
    const auto is_mark = [&](const PlacedToken& token) { return marks.contains(token.raw); };
    if (directive[0].is("define") && std::ranges::any_of(macro_body(directive), is_mark))
      marks.insert(directive[1].raw);
  }

  const Tokens code = file.code;
  std::vector<KernelDeclaration> kernels;
  std::string scope;
  std::vector<std::size_t> outer_scopes;  // For each open brace, the length of `scope` outside it.
  for (std::size_t at = 0, begin = 0; at < code.size(); ++at) {
    if (marks.contains(code[at].raw)) {
      if (auto kernel = read_kernel(code, begin, at))
        kernels.emplace_back(std::move(*kernel)).scope = scope.substr(0, 1024);
      begin = at + 1;
    } else if (code[at].is("{")) {
      outer_scopes.push_back(scope.size());
      bool is_namespace = false;
      for (const PlacedToken& token : code.part(begin, at)) {
        if (is_namespace && token.is_word()) scope += token.text() + "::";
        is_namespace = is_namespace || token.is("namespace");
      }
    } else if (code[at].is("}") && !outer_scopes.empty()) {
      scope.resize(outer_scopes.back());
      outer_scopes.pop_back();
    }
    if (code[at].is_among("{ } ;")) begin = at + 1;
  }
  return kernels;
}

}  // namespace kiln::server
