// This does not parse PTX. A line can go only if it has the exact form in which the compiler
// defines a variable, and any word on a line that stays counts as a use. So inline PTX, or syntax
// from a later release, can only make more stay.

#include "server/worker/prune/unused_variables.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "server/worker/image/elf.hpp"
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

bool are_all_idle_constants(std::string_view ptx, std::span<const VariableInfo> variables) {
  std::unordered_set<std::string_view> symbols;
  for (const VariableInfo& variable : variables) symbols.insert(variable.symbol);
  for (std::string_view line : ptx_lines(symbols.empty() ? "" : ptx)) {
    if (const auto global = PtxGlobal::in(line); global && !global->is_visible)
      line = global->initialiser;
    while (!line.empty()) {
      if (symbols.contains(take_ptx_word(line))) return false;
    }
  }
  return true;
}

std::unordered_set<std::string_view> find_unused_in_linked(std::string_view cubin,
                                                           const IsUsersWord& is_users) {
  const elf::File file(cubin);
  std::unordered_set<std::string_view> unused;
  for (const elf::Symbol& symbol : file.symbols()) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && !is_of_device_runtime(symbol.name) &&
        !is_user_variable(symbol.name, is_users))
      unused.insert(symbol.name);
  }
  for (const elf::Section& section : file.sections()) {
    if (section.sh_type != SHT_REL && section.sh_type != SHT_RELA) continue;
    const std::size_t step = section.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    for (std::size_t at = 0; at < section.sh_size; at += step) {
      const std::size_t index =
          ELF64_R_SYM(elf::load<Elf64_Rel>(file.contents(section), at).r_info);
      if (index < file.symbols().size()) unused.erase(file.symbols()[index].name);
    }
  }
  return unused;
}

}  // namespace kiln::server
