#include "server/worker/link/containers.hpp"

#include <ar.h>

#include <charconv>

#include "server/worker/image/elf.hpp"
#include "server/worker/image/objects.hpp"

namespace kiln::server {
namespace {

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t bytes;  // Of the entries that follow.
};

struct FatbinEntry {
  std::uint32_t kind;
  std::uint32_t header_bytes;
  std::uint64_t bytes;  // Of the code that follows.
};

// Removes a record of either kind from `bytes`, and gives what follows its header.
template <class Record>
std::string_view take_record(std::string_view& bytes) {
  const auto record = elf::load<Record>(bytes);
  if (record.header_bytes < sizeof record) elf::malformed("a record is blank");
  const std::string_view body = elf::slice(bytes, record.header_bytes, record.bytes);
  bytes.remove_prefix(record.header_bytes + body.size());
  return body;
}

void walk_fatbin(std::string_view bytes, ContainedCode& found) {
  for (std::string_view entries = take_record<FatbinHeader>(bytes); !entries.empty();)
    take_record<FatbinEntry>(entries);
  bytes.remove_prefix(std::min(bytes.find_first_not_of('\0'), bytes.size()));
  if (kind_of_object(bytes) == ObjectKind::fatbin) found.has_several_fatbins = true;
}

void walk_host_object(std::string_view bytes, ContainedCode& found) {
  const auto header = elf::load<Elf64_Ehdr>(bytes);
  if (header.e_ident[EI_CLASS] == ELFCLASS32) return;  // CUDA has no such hosts.
  const auto section = [&](std::uint64_t index) {
    return elf::load<Elf64_Shdr>(elf::slice(bytes, header.e_shoff, bytes.size() - header.e_shoff),
                                 index * sizeof(Elf64_Shdr));
  };
  const auto contents = [&](const Elf64_Shdr& of) {
    return elf::slice(bytes, of.sh_offset, of.sh_size);
  };
  // The first section holds the two numbers if they are too large for the header.
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : section(0).sh_size;
  const Elf64_Shdr table =
      section(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : section(0).sh_link);
  if (table.sh_type != SHT_STRTAB) elf::malformed("its sections have no names");
  const std::string_view names = contents(table);
  for (std::uint64_t index = 0; index < count; ++index) {
    const Elf64_Shdr own = section(index);
    const auto is_named = [&](std::string_view name) {
      return own.sh_name < names.size() && names.substr(own.sh_name).starts_with(name);
    };
    found.is_whole = found.is_whole || is_named(".nv_fatbin");
    if (!is_named("__nv_relfatbin")) continue;
    found.is_relocatable = true;
    walk_fatbin(contents(own), found);
  }
}

void walk_archive(std::string_view bytes, ContainedCode& found) {
  for (std::uint64_t at = SARMAG; at < bytes.size(); at += at % 2) {
    const auto header = elf::load<ar_hdr>(bytes, at);
    const std::string_view name(header.ar_name, sizeof header.ar_name);
    std::uint64_t size = 0;
    if (std::from_chars(std::begin(header.ar_size), std::end(header.ar_size), size).ec !=
        std::errc())
      elf::malformed("a member has no size");
    const std::string_view member = elf::slice(bytes, at + sizeof header, size);
    at += sizeof header + size;
    if (kind_of_object(member) == ObjectKind::host_object) {
      walk_host_object(member, found);
    } else if (!name.starts_with("/ ") && !name.starts_with("//") && !name.starts_with("/SYM64/")) {
      found.has_foreign_member = true;  // Those three hold the symbols and the long names.
    }
  }
}

}  // namespace

ContainedCode code_in_container(std::string_view bytes) {
  ContainedCode found;
  const ObjectKind kind = kind_of_object(bytes);
  if (kind == ObjectKind::fatbin) walk_fatbin(bytes, found);
  if (kind == ObjectKind::host_object) walk_host_object(bytes, found);
  if (kind == ObjectKind::archive) walk_archive(bytes, found);
  return found;
}

}  // namespace kiln::server
