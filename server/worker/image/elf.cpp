#include "server/worker/image/elf.hpp"

#include <kiln/error.hpp>

namespace kiln::server::elf {
namespace {

std::string_view string_at(std::string_view table, std::size_t offset) {
  const std::size_t end = table.find('\0', offset);
  if (end == std::string_view::npos) malformed("a name lies outside its string table");
  return table.substr(offset, end - offset);
}

}  // namespace

void malformed(const std::string& problem) {
  throw Error(ErrorCode::internal, "The compiler's cubin is malformed: " + problem + ".");
}

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    malformed("a record reaches past the end of what holds it");
  }
  return bytes.substr(offset, size);
}

File::File(std::string_view bytes) : bytes_(bytes), header_(load<Elf64_Ehdr>(bytes)) {
  if (!bytes.starts_with(ELFMAG) || header_.e_ident[EI_CLASS] != ELFCLASS64 ||
      header_.e_ident[EI_DATA] != ELFDATA2LSB || header_.e_machine != EM_CUDA ||
      header_.e_shentsize != sizeof(Elf64_Shdr)) {
    malformed("it is not a 64-bit CUDA ELF file");
  }
  const auto table = slice(bytes_, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
  for (std::size_t at = 0; at < table.size(); at += sizeof(Elf64_Shdr)) {
    sections_.push_back({load<Elf64_Shdr>(table, at), {}});
  }
  const std::string_view names = contents(section(header_.e_shstrndx));
  for (std::size_t i = 0; i < sections_.size(); ++i) {
    sections_[i].name = string_at(names, sections_[i].sh_name);
    section_by_name_.emplace(sections_[i].name, i);
  }
  symbols_ = symbols_in(require(".symtab"));
}

const Section& File::section(std::size_t index) const {
  if (index >= sections_.size()) malformed("a section index is out of range");
  return sections_[index];
}

const Section* File::find(std::string_view name) const {
  const auto found = section_by_name_.find(name);
  return found == section_by_name_.end() ? nullptr : &sections_[found->second];
}

const Section& File::require(std::string_view name) const {
  const Section* found = find(name);
  if (found == nullptr) malformed("it has no section " + std::string(name));
  return *found;
}

std::string_view File::contents(const Section& of) const {
  return slice(bytes_, of.sh_offset, of.sh_size);
}

std::vector<Symbol> File::symbols_in(const Section& table) const {
  const std::string_view records = contents(table);
  const std::string_view names = contents(section(table.sh_link));
  std::vector<Symbol> symbols;
  symbols.reserve(records.size() / sizeof(Elf64_Sym));
  for (std::size_t at = 0; at < records.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = load<Elf64_Sym>(records, at);
    symbols.push_back({symbol, string_at(names, symbol.st_name)});
  }
  return symbols;
}

}  // namespace kiln::server::elf
