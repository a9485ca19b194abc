// This does not parse PTX. A line can go only if it has the exact form in which the compiler
// defines a variable, and any word on a line that stays counts as a use. So inline PTX, or syntax
// from a later release, can only make more stay.

#include "server/prune/unused_variables.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace kiln::server {
namespace {

constexpr std::size_t npos = std::string_view::npos;

constexpr auto in_word = [](char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '$';
};

// Removes the word at the front of `text`; empty if there is none.
std::string_view take_word(std::string_view& text) {
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, in_word));
  text.remove_prefix(word.size());
  return word;
}

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// The symbol of a line like `.global .align 4 .b8 table[8] = {1, 2};`, and else nothing.
// `.const` variables stay, since instructions hold their offsets.
std::string_view variable_defined_by(std::string_view line) {
  if (!take(line, ".global .align ") || take_word(line).empty() || !take(line, " .") ||
      take_word(line).empty() || !take(line, " ")) {
    return {};
  }
  const std::string_view symbol = take_word(line);
  if (take(line, "[") && (take_word(line).empty() || !take(line, "]"))) return {};
  if (line == ";\n") return symbol;

  // A comma outside the braces would start a second variable, and a slash a comment.
  const bool is_list = take(line, " = {");
  const std::string_view ending = is_list ? "};\n" : ";\n";
  if (!is_list && !take(line, " = ")) return {};
  const auto* const end = std::ranges::find_if(line, [&](char c) {
    return c == ';' || c == '{' || c == '}' || c == '/' || (c == ',' && !is_list);
  });
  return std::string_view(end, line.end()) == ending ? symbol : std::string_view();
}

struct Line {
  std::string_view text;
  bool stays = true;
};

}  // namespace

UnusedVariables find_unused_variables(std::string_view ptx, std::span<const std::string> wanted,
                                      const IsUsersWord& is_users) {
  std::vector<Line> lines;
  std::unordered_map<std::string_view, std::size_t> unused;  // Gives the defining line.
  std::vector<std::string_view> unread(wanted.begin(), wanted.end());
  while (!ptx.empty()) {
    const std::size_t end = ptx.find('\n');
    const std::string_view text = ptx.substr(0, end == npos ? npos : end + 1);
    ptx.remove_prefix(text.size());
    const std::string_view symbol = variable_defined_by(text);
    const bool stays = symbol.empty() || is_user_variable(symbol, is_users) ||
                       !unused.emplace(symbol, lines.size()).second;
    lines.push_back({text, stays});
    if (stays) unread.push_back(text);
  }

  while (!unread.empty() && !unused.empty()) {
    std::string_view text = unread.back();
    unread.pop_back();
    while (!text.empty()) {
      const std::string_view word = take_word(text);
      if (word.empty()) {
        text.remove_prefix(1);
      } else if (const auto used = unused.extract(word)) {
        lines[used.mapped()].stays = true;
        unread.push_back(lines[used.mapped()].text);
      }
    }
  }

  UnusedVariables found;
  found.symbols.reserve(unused.size());
  for (const auto& [symbol, line] : unused) found.symbols.insert(symbol);
  for (const Line& line : lines) {
    if (line.stays) found.remaining_ptx += line.text;
  }
  return found;
}

}  // namespace kiln::server
