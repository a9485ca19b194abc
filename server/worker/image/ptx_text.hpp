#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// How PTX is spelled. Only PtxLexer throws, so the rest can read PTX that ptxas has refused.
namespace kiln::server {

[[noreturn]] void malformed_ptx(const std::string& problem);

/// Splits PTX into directives (`.align`), words (`ld.shared::cta.u32`, `%r1`, `16`), strings and
/// single punctuation marks. Throws Error on malformed input.
class PtxLexer {
 public:
  explicit PtxLexer(std::string_view text) : text_(text) { advance(); }

  [[nodiscard]] bool done() const { return token_.empty(); }
  [[nodiscard]] std::string_view peek() const { return token_; }

  /// Never returns an empty token, so no loop over tokens can run on past the end.
  std::string_view take();
  bool take_if(std::string_view token);
  std::uint64_t take_number();
  void expect(std::string_view token);
  void skip_past(std::string_view token);

  /// Drops the current token and the rest of its line.
  void skip_line();

  /// Drops a `.section`. Debug data runs to megabytes, too much to split into tokens.
  void skip_section();

 private:
  [[nodiscard]] char at(std::size_t index) const;
  [[nodiscard]] std::size_t line_end(std::size_t from) const;
  [[nodiscard]] std::size_t token_end(std::size_t start) const;
  void skip_blanks();
  void advance();

  std::string_view text_;
  std::size_t at_ = 0;  // Just past `token_`.
  std::string_view token_;
};

bool is_ptx_identifier(std::string_view token);

/// Each line keeps its line end.
std::vector<std::string_view> ptx_lines(std::string_view ptx);

/// Removes all up to the end of the next name or number from `text`, and gives that word. It finds
/// those in comments and strings too. Empty at the end.
std::string_view take_ptx_word(std::string_view& text);

/// A line in the exact form in which the compiler defines one variable in global memory, such as
/// `.global .align 4 .b8 table[8] = {1, 2};`.
struct PtxGlobal {
  std::string_view symbol;
  std::string_view initialiser;
  bool is_visible = false;  ///< Other modules can link to it.

  static std::optional<PtxGlobal> in(std::string_view line);
};

/// A line like `.loc 2 98 3, function_name $L, inlined_at 1 4 2`.
struct PtxLocation {
  using Position = std::array<std::size_t, 3>;  ///< The file's number, the line and the column.

  Position position{};
  std::optional<Position> inlined_at;

  static std::optional<PtxLocation> in(std::string_view line);
};

/// What the lines like `.file 2 "/src/k.cu"` say.
struct PtxFiles {
  explicit PtxFiles(std::string_view ptx);

  std::map<std::size_t, std::string> names;  ///< By number, with C's escapes undone.
  bool has_escapes = false;
};

}  // namespace kiln::server
