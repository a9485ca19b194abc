#include "server/worker/image/line_table.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include <kiln/error.hpp>

#include "base/file.hpp"
#include "base/text.hpp"
#include "server/worker/image/elf.hpp"
#include "server/worker/image/ptx_text.hpp"

namespace kiln::server {
namespace {

using FileNames = std::map<std::size_t, std::string>;

// Takes from the front of `bytes` up to and including the first byte that `is_last`.
std::string_view take(std::string_view& bytes, bool (*is_last)(char)) {
  const auto size = static_cast<std::size_t>(std::ranges::find_if(bytes, is_last) - bytes.begin());
  const std::string_view taken = elf::slice(bytes, 0, size + 1);
  bytes.remove_prefix(taken.size());
  return taken;
}

bool ends_text(char byte) {
  return byte == '\0';
}

bool ends_number(char byte) {
  return static_cast<unsigned char>(byte) < 0x80;
}

std::string leb128(std::size_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes += static_cast<char>(number);
}

// Rewrites the two lists at the start of `rest`, and takes them from it. Each ends in a NUL: the
// folders, then the files, each with its folder's number, its time and its size.
std::string rewritten_lists(std::string_view& rest, const FileNames& names) {
  const std::size_t before = rest.size();
  while (take(rest, ends_text).size() > 1) {
  }
  std::vector<std::string> folders;
  std::string files;
  for (std::size_t number = 1; take(rest, ends_text).size() > 1; ++number) {
    const auto name = names.find(number);
    if (name == names.end() || !name->second.starts_with('/')) return {};
    const std::string folder(folder_of(name->second));
    const auto known =
        static_cast<std::size_t>(std::ranges::find(folders, folder) - folders.begin());
    if (known == folders.size()) folders.push_back(folder);
    files += concat(file_name_of(name->second), '\0', leb128(known + 1));
    take(rest, ends_number);
    files += take(rest, ends_number);
    files += take(rest, ends_number);
  }

  const std::size_t room = before - rest.size();
  std::string lists = join(folders, std::string_view("\0", 1));
  const std::size_t needed = lists.size() + files.size() + 3;
  if (folders.empty() || needed > room) return {};
  // What is spare becomes a folder that no file is in. A single byte can only be a final slash.
  if (room - needed > 1) lists += '\0';
  lists.resize(room - files.size() - 3, '/');
  return concat(lists, '\0', '\0', files, '\0');
}

void rewrite_line_table(std::string& cubin, const FileNames& names) try {
  if (cubin.empty()) return;
  const elf::File file(cubin);
  for (const elf::Section& section : file.sections()) {
    if (section.sh_type != SHT_PROGBITS || !section.name.ends_with(".debug_line")) continue;
    // A DWARF 2 or 3 header has its version at 4, and from 14 the lengths of its opcodes.
    for (std::string_view units = file.contents(section); !units.empty();) {
      std::string_view unit =
          elf::slice(units, 0, 4 + std::uint64_t{elf::load<std::uint32_t>(units)});
      units.remove_prefix(unit.size());
      if (const auto version = elf::load<std::uint16_t>(unit, 4); version != 2 && version != 3)
        break;
      unit.remove_prefix(elf::slice(unit, 0, 14U + elf::load<std::uint8_t>(unit, 14)).size());
      const std::ptrdiff_t offset = unit.data() - cubin.data();
      std::ranges::copy(rewritten_lists(unit, names), cubin.begin() + offset);
    }
  }
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the names are not worth the kernel.
}

}  // namespace

void unescape_line_table(std::string& cubin, std::string_view ptx) {
  if (const PtxFiles files(ptx); files.has_escapes) rewrite_line_table(cubin, files.names);
}

bool rename_in_line_table(std::string& cubin, std::string& ptx, std::string_view from,
                          std::string_view to) {
  replace_all(ptx, concat(from, '"'), concat(to, '"'));
  rewrite_line_table(cubin, PtxFiles(ptx).names);
  return cubin.find(concat(file_name_of(from), '\0')) == std::string::npos;
}

}  // namespace kiln::server
