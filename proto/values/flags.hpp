#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace kiln::proto {

/// One flag of a compiler's command line, with its value if it has one.
struct Flag {
  std::string name;
  std::string value;
  std::span<const std::string> words;  ///< The one or two words that spell it.

  /// True also for an empty value, as in `-D=`.
  [[nodiscard]] bool has_value() const { return words.size() > 1 || words.front() != name; }

  [[nodiscard]] std::string written() const;
};

/// What the words alone do not show.
struct FlagSyntax {
  /// Whether `next` is the value of the flag that `word` names.
  std::function<bool(const std::string& word, const std::string& next)> takes_next;

  /// Whether what looks like a name is a one-letter flag and the start of its value, as `-DN` is.
  std::function<bool(const std::string& name)> has_value_attached = nullptr;
};

/// Reads `-name`, `-name=value`, `-name value` and `-Nvalue`. The flags refer to `words`.
std::vector<Flag> parse_flags(std::span<const std::string> words, const FlagSyntax& syntax);

}  // namespace kiln::proto
