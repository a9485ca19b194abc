#include "proto/source/lexer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace kiln::proto {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

constexpr auto word_letters = [] {
  std::array<bool, 256> letters{};
  for (std::size_t c = 0; c < letters.size(); ++c) {
    letters.at(c) = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                    c == '_' || c == '$' || c >= 0x80;
  }
  return letters;
}();

bool is_word_letter(char c) {
  return word_letters.at(static_cast<unsigned char>(c));
}

bool is_blank(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\f' || c == '\v';
}

// The length of the backslash and line end at the start of `text`, or 0.
std::size_t splice_length(std::string_view text) {
  if (text.starts_with("\\\n")) return 2;
  return text.starts_with("\\\r\n") ? 3 : 0;
}

bool is_raw_prefix(std::string_view word) {
  return word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R";
}

}  // namespace

std::string Token::text() const {
  std::string spelling;
  for (std::string_view rest = raw; !rest.empty();) {
    const std::size_t splice = splice_length(rest);
    if (splice == 0) spelling += rest.front();
    rest.remove_prefix(splice == 0 ? 1 : splice);
  }
  return spelling;
}

bool Token::is_once_spliced(std::string_view spelling) const {
  return raw.find('\\') != std::string_view::npos && text() == spelling;
}

// Most of the time goes into runs of letters and blanks, so these are passed over in one loop.
template <class IsPart>
void Lexer::skip_run(IsPart is_part) {
  while (is_part(peek()) && !at_end()) {
    at_ = static_cast<std::size_t>(std::find_if_not(text_.begin() + at_, text_.end(), is_part) -
                                   text_.begin());
    if (peek() == '\\') skip_splices();
  }
}

Token Lexer::next() {
  for (skip_blanks(); peek() == '\n'; skip_blanks()) {
    advance();
    line_start_ = true;
  }
  if (at_end()) return {.kind = Token::Kind::end, .raw = {}, .starts_line = true};

  const std::size_t begin = at_;
  Token::Kind kind = Token::Kind::punctuation;
  if (is_digit(peek()) || (peek() == '.' && is_digit(peek_second()))) {
    kind = Token::Kind::number;
    skip_number();
  } else if (is_word_letter(peek())) {
    skip_run([](char c) { return is_word_letter(c); });
    const bool raw =
        peek() == '"' && is_raw_prefix(text_.substr(begin, at_ - begin)) && skip_raw_string();
    kind = raw ? Token::Kind::literal : Token::Kind::identifier;
  } else if (peek() == '"' || peek() == '\'') {
    kind = Token::Kind::literal;
    skip_quoted();
  } else {
    advance();
  }

  Token token{.kind = kind, .raw = text_.substr(begin, at_ - begin), .starts_line = line_start_};
  line_start_ = false;
  assign_role(token);
  return token;
}

void Lexer::assign_role(Token& token) {
  using enum Token::Role;
  if (token.starts_line) {
    token.role = token.is("#") ? hash : code;
  } else if (last_role_ == hash) {
    token.role = directive;
    if (token.is("if") || token.is("ifdef") || token.is("ifndef")) ++depth_;
    if (token.is("endif")) --depth_;
  } else {
    token.role = last_role_ == code ? code : operand;
  }
  last_role_ = token.role;
}

std::optional<std::string> Lexer::header_name() {
  skip_blanks();
  if (peek() != '<' && peek() != '"') return std::nullopt;

  Lexer ahead = *this;
  const char closer = peek() == '<' ? '>' : '"';
  std::string name(1, peek());
  for (ahead.advance(); ahead.peek() != closer; ahead.advance()) {
    if (ahead.at_end() || ahead.peek() == '\n') return std::nullopt;
    name += ahead.peek();
  }
  ahead.advance();
  *this = ahead;
  return name + closer;
}

std::size_t Lexer::finish_line() {
  for (skip_blanks(); !at_end() && peek() != '\n'; skip_blanks()) next();
  if (!at_end()) ++at_;
  line_start_ = true;
  return at_;
}

char Lexer::peek_second() const {
  Lexer ahead = *this;
  ahead.advance();
  return ahead.peek();
}

void Lexer::skip_splices() {
  while (peek() == '\\') {
    const std::size_t splice = splice_length(text_.substr(at_));
    if (splice == 0) return;
    at_ += splice;
  }
}

// Stops at a line end, unless that lies within a comment.
void Lexer::skip_blanks() {
  if (peek() == '\\') skip_splices();
  while (true) {
    skip_run([](char c) { return is_blank(c); });
    if (peek() != '/' || (peek_second() != '/' && peek_second() != '*')) return;
    skip_comment();
  }
}

void Lexer::skip_comment() {
  advance();
  if (peek() == '/') {
    while (!at_end() && peek() != '\n') {
      advance();
      skip_run([](char c) { return c != '\n' && c != '\\'; });
    }
    return;
  }
  advance();
  while (!at_end() && (peek() != '*' || peek_second() != '/'))
    at_ = std::min(text_.find('*', at_ + 1), text_.size());
  advance();
  advance();
}

void Lexer::skip_number() {
  char previous = '\0';
  while (true) {
    const char c = peek();
    const bool after_exponent =
        previous == 'e' || previous == 'E' || previous == 'p' || previous == 'P';
    const bool is_sign = after_exponent && (c == '+' || c == '-');
    const bool is_separator = c == '\'' && is_word_letter(peek_second());
    if (!is_word_letter(c) && c != '.' && !is_sign && !is_separator) return;
    previous = c;
    advance();
  }
}

// An unclosed quote ends with its line, as in `#error don't`.
void Lexer::skip_quoted() {
  const char quote = peek();
  for (advance(); !at_end() && peek() != '\n'; advance()) {
    if (peek() == quote) {
      advance();
      return;
    }
    if (peek() == '\\' && peek_second() != '\n') advance();
  }
}

bool Lexer::skip_raw_string() {
  constexpr std::size_t longest_delimiter = 16;
  const std::string_view head = text_.substr(at_ + 1, longest_delimiter + 1);
  const std::size_t open = head.find_first_of("() \\\t\n");
  if (open == std::string_view::npos || head[open] != '(') return false;

  const std::string closer = ')' + std::string(head.substr(0, open)) + '"';
  const std::size_t close = text_.find(closer, at_ + open + 2);
  at_ = close == std::string_view::npos ? text_.size() : close + closer.size();
  return true;
}

std::optional<std::size_t> last_chance_of(std::string_view part, std::string_view text) {
  std::optional<std::size_t> last;
  for (std::string_view rest = text;
       const void* found = ::memmem(rest.data(), rest.size(), part.data(), part.size());) {
    last = static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
    rest = text.substr(*last + 1);
  }
  // A line splice may stand inside it.
  for (std::size_t at = text.find('\\', last.value_or(0) + 1); at != std::string_view::npos;
       at = text.find('\\', at + 1)) {
    if (part.find(text[at - 1]) != std::string_view::npos) last = at;
  }
  return last;
}

}  // namespace kiln::proto
