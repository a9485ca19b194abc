#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/source/lexer.hpp"

namespace kiln::server {

/// A token outside every preprocessor line.
struct PlainToken {
  std::string text;
  proto::Token::Kind kind = proto::Token::Kind::end;
  std::size_t offset = 0;
  std::size_t size = 0;  ///< In the file, with line splices.
  std::size_t line = 0;
  std::size_t branch = 0;   ///< Equal for tokens of the same branch of the same `#if`.
  std::size_t partner = 0;  ///< For an opening bracket, the index of the closing one.

  [[nodiscard]] bool is_word() const { return kind == proto::Token::Kind::identifier; }
};

using Tokens = std::span<const PlainToken>;

/// A file as the preprocessor would meet it, with no macro expanded and no condition decided.
struct PlainTokens {
  /// Every branch's, except that where branches leave brackets open only the first is here.
  std::vector<PlainToken> tokens;
  std::vector<PlainToken> left_out;      ///< The other branches'.
  std::vector<PlainToken> loop_pragmas;  ///< The tokens of `#pragma unroll` and its like.
  std::vector<std::size_t> includes;     ///< The offset of each `#include`.
  std::vector<std::vector<PlainToken>> definitions;  ///< Each `#define`, from the macro's name on.
  std::vector<std::size_t> outer_branches{0};  ///< For each branch, the one that holds its `#if`.
  bool balanced = false;                       ///< If not, no `partner` means anything.

  /// Whether `outer` is compiled whenever `inner` is.
  [[nodiscard]] bool encloses(std::size_t outer, std::size_t inner) const;
};

bool among(std::string_view word, std::initializer_list<std::string_view> words);

/// Sets each opening bracket's `partner`. False if they do not pair.
bool pair_brackets(std::vector<PlainToken>& tokens);

/// The tokens on one line, with a space wherever the file has a gap.
std::string spelled(Tokens tokens);

/// For each macro, the tokens of all its definitions.
using MacroBodies = std::map<std::string, std::vector<std::string>, std::less<>>;

/// Reads any bytes, and adds their macros to `macros`.
PlainTokens plain_tokens(std::string_view text, MacroBodies& macros);

}  // namespace kiln::server
