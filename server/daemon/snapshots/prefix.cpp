#include "server/daemon/snapshots/prefix.hpp"

#include <algorithm>

#include "proto/source/lexer.hpp"

namespace kiln::server {
namespace {

// The lexer knows neither. NVRTC obeys a trigraph before C++17, and warns of it from then on.
std::size_t first_trigraph_or_digraph(std::string_view text) {
  constexpr std::string_view thirds = "=/'()!<>-";
  std::size_t at = text.find("??");
  while (at != std::string_view::npos && text.substr(at + 2, 1).find_first_of(thirds) != 0)
    at = text.find("??", at + 1);
  return std::min(at, text.find("%:"));
}

// Whether a directive that ends at `end` of `start`, which is all or the first part of `text`, ends
// there in `text` too. Where the text is cut short, a line's end may lie in a comment, or be
// spliced.
bool ends_a_whole_line(std::size_t end, std::string_view start, std::string_view text) {
  return (end < start.size() || end == text.size()) && start[end - 1] == '\n';
}

}  // namespace

bool may_nest_a_comment(std::string_view text) {
  for (std::size_t at = text.find("/*"); at != std::string_view::npos;) {
    const std::size_t next = text.find("/*", at + 2);
    if (next < text.find("*/", at + 2)) return true;
    at = next;
  }
  return false;
}

std::vector<Prefix> prefixes_of(std::string_view text) {
  using Role = proto::Token::Role;
  // The daemon finds them, and so outside a compile's limits. Each costs an exchange with a worker.
  constexpr std::size_t max_bytes = std::size_t{256} * 1024;
  constexpr std::size_t max_prefixes = 32;
  std::string_view start = text.substr(0, max_bytes);
  start = start.substr(0, first_trigraph_or_digraph(start));
  const std::size_t last_chance = proto::last_chance_of("include", start).value_or(0);
  // Compilers differ on whether a comment goes on after a backslash and a blank.
  const std::size_t first_backslash = start.find('\\');

  std::vector<Prefix> prefixes;
  bool is_plain = true;
  bool has_new_include = false;
  proto::Lexer lexer(start);
  while (has_new_include || lexer.offset() <= last_chance) {
    const proto::Token token = lexer.next();
    if (token.kind == proto::Token::Kind::end) break;
    is_plain = is_plain && token.role != Role::code;
    if (token.role != Role::directive) continue;
    if (token.is("line") || token.kind != proto::Token::Kind::identifier) break;

    const auto header = token.is("include") ? lexer.header_name() : std::nullopt;
    is_plain = is_plain && header && proto::Lexer(lexer).next().starts_line;
    const std::size_t end = lexer.finish_line();
    if (!ends_a_whole_line(end, start, text)) break;
    is_plain = is_plain && end <= first_backslash && prefixes.size() + 1 < max_prefixes;
    has_new_include = has_new_include || token.is("include");
    if (lexer.depth() != 0 || !has_new_include) continue;

    if (prefixes.size() == max_prefixes) prefixes.pop_back();
    prefixes.push_back({.bytes = end, .plain_include = is_plain ? header.value_or("") : ""});
    has_new_include = false;
  }
  return prefixes;
}

}  // namespace kiln::server
