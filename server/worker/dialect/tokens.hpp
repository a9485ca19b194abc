#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "proto/source/lexer.hpp"

namespace kiln::server {

/// A token that knows where it stands.
struct PlacedToken : proto::Token {
  std::size_t offset = 0;
  unsigned line = 0;
  unsigned directives = 0;  ///< How many come before it in its file.

  [[nodiscard]] bool is_word() const { return kind == Kind::identifier; }

  /// Whether it is one of `patterns`, as matches_any takes them.
  [[nodiscard]] bool is_among(std::string_view patterns) const;
};

/// A run of tokens that can be read past either end, where it has only ends of text.
class Tokens {
 public:
  Tokens(std::span<const PlacedToken> tokens) : tokens_(tokens) {}
  Tokens(const std::vector<PlacedToken>& tokens) : tokens_(tokens) {}

  const PlacedToken& operator[](std::size_t at) const;
  [[nodiscard]] std::size_t size() const { return tokens_.size(); }

  /// Those from `begin` up to `end`.
  [[nodiscard]] Tokens part(std::size_t begin, std::size_t end) const;

  /// Just after the token at `at`, or after its partner if it opens a bracket. The search for a
  /// partner ends at a `;`, so that text which never closes its brackets takes linear time.
  [[nodiscard]] std::size_t after(std::size_t at) const;

  /// On one line, with a space wherever the file has a gap.
  [[nodiscard]] std::string spelled() const;

  [[nodiscard]] auto begin() const { return tokens_.begin(); }
  [[nodiscard]] auto end() const { return tokens_.end(); }

 private:
  std::span<const PlacedToken> tokens_;
};

/// A file as the preprocessor meets it, with no macro expanded and no condition decided. The tokens
/// are views of the text.
struct TokenizedFile {
  explicit TokenizedFile(std::string_view text);

  std::vector<PlacedToken> code;                     ///< All that are outside directives.
  std::vector<std::vector<PlacedToken>> directives;  ///< Each without its `#`.
};

/// The first token of `#line 9` and of `# 9`, as `is_among` takes them.
inline constexpr std::string_view line_directives = "line 0* 1* 2* 3* 4* 5* 6* 7* 8* 9*";

/// What follows the name and the parameters in a `define` directive.
Tokens macro_body(Tokens directive);

}  // namespace kiln::server
