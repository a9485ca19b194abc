#include "server/worker/dialect/tokens.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln::server {

bool PlacedToken::is_among(std::string_view patterns) const {
  if (kind == Kind::end) return false;
  return raw.find('\\') == std::string_view::npos ? matches_any(raw, patterns)
                                                  : matches_any(text(), patterns);
}

const PlacedToken& Tokens::operator[](std::size_t at) const {
  static constexpr PlacedToken end_of_text;
  return at < tokens_.size() ? tokens_[at] : end_of_text;
}

Tokens Tokens::part(std::size_t begin, std::size_t end) const {
  end = std::min(end, size());
  begin = std::min(begin, end);
  return tokens_.subspan(begin, end - begin);
}

std::size_t Tokens::after(std::size_t at) const {
  constexpr std::size_t longest_search = 4096;
  int depth = 0;
  for (std::size_t next = at;
       next < std::min(size(), at + longest_search) && !tokens_[next].is(";"); ++next) {
    const PlacedToken& token = tokens_[next];
    if (token.is("(") || token.is("[")) ++depth;
    if (token.is(")") || token.is("]")) --depth;
    if (depth <= 0) return next + 1;
  }
  return at + 1;
}

std::string Tokens::spelled() const {
  std::string text;
  const PlacedToken* last = nullptr;
  for (const PlacedToken& token : tokens_) {
    if (last != nullptr && last->offset + last->raw.size() != token.offset) text += ' ';
    text += token.text();
    last = &token;
  }
  return text;
}

TokenizedFile::TokenizedFile(std::string_view text) {
  proto::Lexer lexer(text);
  PlacedToken token;
  token.line = 1;
  for (proto::Token next = lexer.next(); next.kind != proto::Token::Kind::end;
       next = lexer.next()) {
    const auto offset = static_cast<std::size_t>(next.raw.data() - text.data());
    token.line += static_cast<unsigned>(
        std::ranges::count(text.substr(token.offset, offset - token.offset), '\n'));
    token.offset = offset;
    static_cast<proto::Token&>(token) = next;
    if (next.role == proto::Token::Role::hash) {
      directives.emplace_back();
      ++token.directives;
    } else {
      (next.role == proto::Token::Role::code ? code : directives.back()).push_back(token);
    }
  }
}

Tokens macro_body(Tokens directive) {
  const PlacedToken& name = directive[1];
  const bool has_parameters =
      directive[2].is("(") && directive[2].offset == name.offset + name.raw.size();
  return directive.part(has_parameters ? directive.after(2) : 2, directive.size());
}

}  // namespace kiln::server
