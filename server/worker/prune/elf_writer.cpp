#include "server/worker/prune/elf_writer.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace kiln::server::elf {
namespace {

constexpr std::uint64_t second_form_flag = 0x10000000;  // On `.nv.merc.*`, which no segment loads.

// Appends the sections in order. One of the second form can share its bytes with one of the first.
bool place_sections(const File& file, std::vector<Draft>& sections, std::string& out) {
  std::map<std::uint64_t, const Draft*> by_old_offset;
  for (std::size_t i = 1; i < sections.size(); ++i) {
    Draft& section = sections[i];
    if (section.removed) continue;
    if (section.sh_addralign > largest_alignment) return false;
    const bool in_file = section.sh_type != SHT_NOBITS;
    if (in_file) section.sh_size = section.bytes.size();
    if (in_file && file.section(i).sh_size != 0) {
      const Draft* first = by_old_offset.emplace(section.sh_offset, &section).first->second;
      if (first != &section) {
        if (first->bytes != section.bytes) return false;
        section.sh_offset = first->sh_offset;
        continue;
      }
    }
    section.sh_offset = round_up(out.size(), section.sh_addralign);
    out.resize(section.sh_offset);
    out += section.bytes;
  }
  return true;
}

// Nothing if all its sections are gone. In memory, the writable segment goes on with the sections
// that take no room in the file.
std::optional<Elf64_Phdr> fitted(const File& file, const std::vector<Draft>& sections,
                                 Elf64_Phdr segment) {
  std::optional<std::uint64_t> start;
  std::uint64_t end = 0;
  std::uint64_t beyond_file = 0;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    const Section& old = file.section(i);
    const Draft& section = sections[i];
    const bool in_file = old.sh_type != SHT_NOBITS;
    const bool inside = in_file ? old.sh_offset - segment.p_offset < segment.p_filesz
                                : (segment.p_flags & PF_W) != 0;
    if (!inside || section.removed || (old.sh_flags & (SHF_ALLOC | second_form_flag)) != SHF_ALLOC)
      continue;
    if (!start) start = section.sh_offset;
    end = section.sh_offset + section.bytes.size();
    if (!in_file) beyond_file = round_up(beyond_file, section.sh_addralign) + section.sh_size;
  }
  if (!start) return std::nullopt;
  segment.p_offset = *start;
  segment.p_filesz = end - *start;
  segment.p_memsz = segment.p_filesz + beyond_file;
  return segment;
}

}  // namespace

std::vector<Draft> drafts_of(const File& file) {
  std::vector<Draft> drafts;
  for (const Section& section : file.sections()) {
    drafts.push_back({static_cast<const Elf64_Shdr&>(section),
                      std::string(section.sh_type == SHT_NOBITS ? "" : file.contents(section))});
  }
  return drafts;
}

std::optional<std::string> rewrite(const File& file, std::vector<Draft> sections) {
  const Elf64_Ehdr& old = file.header();
  std::string out(sizeof old, '\0');
  const auto names = sections.begin() + old.e_shstrndx;
  if (old.e_ehsize != sizeof old || old.e_phentsize != sizeof(Elf64_Phdr) ||
      std::ranges::any_of(sections.begin(), names, &Draft::removed) ||
      !place_sections(file, sections, out)) {
    return std::nullopt;
  }

  Elf64_Ehdr header = old;
  header.e_shoff = round_up(out.size(), alignof(Elf64_Shdr));
  header.e_shnum = static_cast<std::uint16_t>(std::ranges::count(sections, false, &Draft::removed));
  out.resize(header.e_shoff);
  for (const Draft& section : sections) {
    if (!section.removed) append<Elf64_Shdr>(out, section);
  }

  std::vector<Elf64_Phdr> segments;
  header.e_phoff = out.size();
  for (std::size_t i = 0; i < old.e_phnum; ++i) {
    auto segment = load<Elf64_Phdr>(file.bytes(), old.e_phoff + (i * sizeof(Elf64_Phdr)));
    if (segment.p_offset == old.e_phoff) {  // It loads this very table.
      segment.p_offset = header.e_phoff;
      segments.push_back(segment);
    } else if (const auto remaining = fitted(file, sections, segment)) {
      segments.push_back(*remaining);
    }
  }
  header.e_phnum = static_cast<std::uint16_t>(segments.size());
  for (Elf64_Phdr& segment : segments) {
    if (segment.p_offset == header.e_phoff) {
      segment.p_filesz = segment.p_memsz = segments.size() * sizeof segment;
    }
    append(out, segment);
  }
  store(out, 0, header);
  return out;
}

}  // namespace kiln::server::elf
