#include "proto/source/include_scan.hpp"

#include "proto/source/lexer.hpp"

namespace kiln::proto {

std::vector<Include> scan_includes(std::string_view text) {
  std::vector<Include> includes;
  const auto last = last_chance_of("include", text);
  if (!last) return includes;

  Lexer lexer(text);
  const auto take_name = [&](bool next) {
    const auto name = lexer.header_name();
    if (!name || name->size() <= 2) return;
    includes.push_back(
        {.name = name->substr(1, name->size() - 2), .quoted = name->front() == '"', .next = next});
  };

  Token previous;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.is_directive("include") || token.is_directive("include_next")) {
      take_name(token.is("include_next"));
    } else if (token.is("(")) {
      if (previous.is("__has_include")) take_name(false);
      if (previous.is("__has_include_next")) take_name(true);
    }
    if (token.raw.data() > text.data() + *last) break;
    previous = token;
  }
  return includes;
}

}  // namespace kiln::proto
