#include "server/daemon/pch/prefix.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/source/lexer.hpp"

namespace kiln::server {
namespace {

using proto::Lexer;
using proto::Token;

void note_macros(std::string_view text, MacroUse& use) {
  const auto may_hold = [&](std::string_view part) {
    return proto::last_chance_of(part, text).has_value();
  };
  if (!may_hold("__TIME") && !may_hold("__DATE__") && !may_hold("__BASE_FILE__")) return;
  Lexer lexer(text);
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.kind != Token::Kind::identifier || !token.raw.starts_with('_')) continue;
    use.clock =
        use.clock || token.is("__TIME__") || token.is("__DATE__") || token.is("__TIMESTAMP__");
    use.base_file = use.base_file || token.is("__BASE_FILE__");
  }
}

}  // namespace

std::vector<Prefix> prefixes_of(std::string_view text, std::string_view name) {
  // Each gets plans of its own, made in the daemon and so outside a compile's limits.
  constexpr std::size_t max_prefixes = 64;
  constexpr std::size_t max_bytes = std::size_t{64} * 1024;
  std::vector<Prefix> prefixes;
  std::string includes;  // What they name, while there has been nothing but plain includes.
  bool plain = true;
  bool has_new_include = false;

  Lexer lexer(text);
  while (lexer.next().role == Token::Role::hash && prefixes.size() < max_prefixes) {
    const Token directive = lexer.next();
    if (directive.role != Token::Role::directive || directive.is("line") ||
        directive.kind != Token::Kind::identifier)
      break;
    const bool is_include = directive.is("include");
    const auto header = is_include ? lexer.header_name() : std::nullopt;
    const std::size_t end = lexer.finish_line();
    if (end > max_bytes) break;

    plain = plain && header;
    if (header) includes += *header + '\n';
    has_new_include = has_new_include || is_include;
    if (lexer.depth() != 0 || !has_new_include) continue;

    // A header remembers where a macro was defined, and later messages quote that place. So any
    // other directive ties the prefix to its file's name and its exact text.
    prefixes.push_back({.identity = plain ? includes : concat('#', name, '\n', text.substr(0, end)),
                        .bytes = end});
    has_new_include = false;
  }
  std::ranges::reverse(prefixes);
  return prefixes;
}

MacroUse MacroUse::of(const proto::SourceSet& sources, std::span<const std::string> options,
                      std::span<const std::string> names) {
  MacroUse use;
  for (const auto& [path, entry] : sources.entries) {
    if (entry.contents) note_macros(entry.contents->text(), use);
  }
  for (const std::string& option : options) note_macros(option, use);
  for (const std::string& expression : names) note_macros(expression, use);
  return use;
}

}  // namespace kiln::server
