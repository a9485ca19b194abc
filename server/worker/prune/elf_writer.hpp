#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/worker/image/elf.hpp"

namespace kiln::server::elf {

/// A section that can be changed. `sh_size` counts only if it takes no room in the file.
struct Draft : Elf64_Shdr {
  std::string bytes;
  bool removed = false;
};

std::vector<Draft> drafts_of(const File& file);

/// `file` with `sections` in the place of its own, and its segments fitted to them. Their indices
/// of other sections must already allow for the removed ones. Nothing if the layout is unfamiliar.
std::optional<std::string> rewrite(const File& file, std::vector<Draft> sections);

template <class T>
void append(std::string& bytes, const T& record) {
  bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
}

template <class T>
void store(std::string& bytes, std::size_t offset, const T& value) {
  bytes.replace(offset, sizeof value, reinterpret_cast<const char*>(&value), sizeof value);
}

/// Padding takes memory, so a file that asks for more is left as it is.
inline constexpr std::uint64_t largest_alignment = 65536;

constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t alignment) {
  return alignment == 0 ? size : (size + alignment - 1) / alignment * alignment;
}

}  // namespace kiln::server::elf
