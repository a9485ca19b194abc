#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

inline void append(std::string& out, std::string_view text) {
  out += text;
}
inline void append(std::string& out, char letter) {
  out += letter;
}
void append(std::string& out, std::integral auto number) {
  out += std::to_string(number);
}

/// Strings and integers, one after another.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

std::string join(std::span<const std::string> parts, std::string_view separator);

/// The non-empty pieces of `text` between separators.
std::vector<std::string> split(std::string_view text, char separator);

/// For comparing C++ names, which may be spaced in any way.
std::string without_spaces(std::string_view text);

std::string to_hex(std::span<const std::uint8_t> bytes);

/// Valid UTF-8 that is safe on a terminal: broken sequences, and control characters other than
/// tab and newline, become U+FFFD.
std::string printable(std::string_view text);

/// Up to three candidates that `wanted` could be a misspelling of, the closest first.
std::vector<std::string> nearest(std::string_view wanted, std::span<const std::string> candidates);

/// " Did you mean a or b?", or nothing if no candidate is near.
std::string did_you_mean(std::string_view wanted, std::span<const std::string> candidates);

bool is_identifier(std::string_view text);

/// Whether `name` is one of `patterns`, which spaces separate. One `*` in a pattern matches any
/// text.
bool matches_any(std::string_view name, std::string_view patterns);

/// Puts `replacement` in place of every `part`, which is not empty.
void replace_all(std::string& text, std::string_view part, std::string_view replacement);

}  // namespace kiln
