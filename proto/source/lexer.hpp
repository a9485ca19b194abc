#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kiln::proto {

struct Token {
  enum class Kind : std::uint8_t { end, identifier, number, literal, punctuation };

  /// Its part in a directive. In `#if A` the three tokens are `hash`, `directive` and `operand`.
  enum class Role : std::uint8_t { code, hash, directive, operand };

  Kind kind = Kind::end;
  Role role = Role::code;
  std::string_view raw;      ///< A view into the source, line splices included.
  bool starts_line = false;  ///< The first of its logical line. True for the end.

  /// The spelling with line splices removed.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is(std::string_view spelling) const {
    if (raw.size() <= spelling.size()) return raw == spelling;
    // No token starts with a splice.
    return spelling.starts_with(raw.front()) && is_once_spliced(spelling);
  }
  [[nodiscard]] bool is_directive(std::string_view name) const {
    return role == Role::directive && is(name);
  }

  [[nodiscard]] bool is_once_spliced(std::string_view spelling) const;
};

/// Cuts C++ text into preprocessing tokens, skipping comments. Punctuation comes a character at a
/// time. It accepts any bytes, since text under `#if 0` need not be C++. Copy it to look ahead.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next();

  /// If `<name>` or `"name"` comes next on this line, takes it and gives it with its delimiters.
  std::optional<std::string> header_name();

  /// Skips to just after the current logical line's end and gives that offset.
  std::size_t finish_line();

  [[nodiscard]] std::size_t offset() const { return at_; }

  /// How many conditionals have begun and not ended.
  [[nodiscard]] int depth() const { return depth_; }

 private:
  void assign_role(Token& token);
  [[nodiscard]] bool at_end() const { return at_ >= text_.size(); }
  [[nodiscard]] char peek() const { return at_end() ? '\0' : text_[at_]; }
  [[nodiscard]] char peek_second() const;
  void advance() {
    if (!at_end()) ++at_;
    if (peek() == '\\') skip_splices();
  }
  template <class IsPart>
  void skip_run(IsPart is_part);
  void skip_splices();
  void skip_blanks();
  void skip_comment();
  void skip_number();
  void skip_quoted();
  bool skip_raw_string();

  std::string_view text_;
  std::size_t at_ = 0;
  bool line_start_ = true;
  Token::Role last_role_ = Token::Role::code;
  int depth_ = 0;
};

/// An offset after which no identifier in `text` starts that holds `part`; nothing if none can.
/// It is many times quicker than lexing, and so tells how much need not be lexed.
std::optional<std::size_t> last_chance_of(std::string_view part, std::string_view text);

}  // namespace kiln::proto
