#include "server/worker/dialect/declarations.hpp"

#include <vector>

namespace kiln::server {
namespace {

constexpr std::size_t longest_head = 256;

// `at` is where `constexpr` stands.
bool lacks_const(Tokens tokens, std::size_t at) {
  const std::size_t end = at + longest_head;
  bool is_function = false;
  for (; at < end && at < tokens.size() && !tokens[at].is_among("; { }"); at = tokens.after(at)) {
    if (tokens[at].is_among("static friend")) return false;
    if (tokens[at].is("=") && !tokens[at - 1].is("operator") && !tokens[at - 2].is("operator"))
      return false;
    if (!tokens[at].is("(")) continue;
    is_function = true;
    if (tokens[tokens.after(at)].is_among("const :")) return false;
  }
  // In C++11 only a constructor can have an empty body.
  return is_function && !tokens[at + 1].is("}");
}

// `in_class` is whether `tokens` may start inside one.
void guard_members(Tokens tokens, bool in_class, Edits& edits) {
  std::vector<bool> may_be_class = {in_class};
  bool is_no_member = false;  // The declaration so far has a word that says so.
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const PlacedToken& token = tokens[at];
    if (token.is("{")) may_be_class.push_back(!is_no_member);
    if (token.is("}") && may_be_class.size() > 1) may_be_class.pop_back();
    if (token.is_among("; { }")) is_no_member = false;
    if (token.is_among("static friend namespace extern")) is_no_member = true;
    if (token.is("constexpr") && may_be_class.back() && !is_no_member && lacks_const(tokens, at)) {
      edits.insert(
          token, "static_assert(" +
                     edits.marker_for(token, "has a constexpr member that is const only in C++11") +
                     ",\"\");");
    }
  }
}

}  // namespace

void guard_constexpr_members(const TokenizedFile& file, Edits& edits) {
  guard_members(file.code, false, edits);
  for (const Tokens directive : file.directives) {
    if (directive[0].is("define")) guard_members(macro_body(directive), true, edits);
  }
}

void guard_own_pow(Tokens code, Edits& edits) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (!code[at].is("pow") || !code[at + 1].is("(") || !code[at - 1].is_word()) continue;
    // As in `pow(T x, int n)` or `pow(const T& x, U n)`. One for `Complex<T>` is no rival.
    const std::size_t type = at + (code[at + 2].is("const") ? 3 : 2);
    const std::size_t name = type + (code[type + 1].is("&") ? 2 : 1);
    if (!code[type].is_word() || !code[name].is_word() || !code[name + 1].is(",")) continue;
    for (std::size_t back = at;
         back > 0 && at - back < longest_head && !code[back].is_among("; { }"); --back) {
      if (!code[back].is(code[type].raw) || !code[back - 1].is_among("class typename")) continue;
      edits.insert(
          code[at],
          edits.marker_for(code[at], "declares a template pow, which would lose to NVRTC's own") +
              "::");
      break;
    }
  }
}

}  // namespace kiln::server
