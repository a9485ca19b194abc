// This does not parse PTX. A line can go only if it has the exact form in which the compiler
// defines a variable, and any word on a line that stays counts as a use. So inline PTX, or syntax
// from a later release, can only make more stay.

#include "server/worker/prune/unused_variables.hpp"

#include <unordered_map>
#include <vector>

#include "server/worker/image/ptx_text.hpp"

namespace kiln::server {
namespace {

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
  // `.const` variables stay, since instructions hold their offsets.
  for (const std::string_view text : ptx_lines(ptx)) {
    const auto global = PtxGlobal::in(text);
    const bool stays = !global || global->is_visible ||
                       is_user_variable(global->symbol, is_users) ||
                       !unused.emplace(global->symbol, lines.size()).second;
    lines.push_back({text, stays});
    if (stays) unread.push_back(text);
  }

  while (!unread.empty() && !unused.empty()) {
    std::string_view text = unread.back();
    unread.pop_back();
    while (!text.empty()) {
      if (const auto used = unused.extract(take_ptx_word(text))) {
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
