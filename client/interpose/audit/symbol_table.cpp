#include "client/interpose/audit/symbol_table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace kiln::interpose {
namespace {

template <class T>
T* at_address(Elf64_Addr address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Empty if they are not within the file.
template <class Header>
std::span<const Header> headers_at(std::span<const char> file, std::size_t offset,
                                   std::size_t count) {
  if (offset > file.size() || count > (file.size() - offset) / sizeof(Header)) return {};
  return {reinterpret_cast<const Header*>(file.data() + offset), count};
}

}  // namespace

// The loader says neither how many symbols there are nor how their pages are protected.
SymbolTable::SymbolTable(const link_map& library) : base_(library.l_addr) {
  const int file = ::open(library.l_name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  struct stat status{};
  const auto size = ::fstat(file, &status) == 0 ? static_cast<std::size_t>(status.st_size) : 0;
  void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  ::close(file);
  if (bytes == MAP_FAILED) return;
  unprotect({static_cast<const char*>(bytes), size});
  ::munmap(bytes, size);
}

SymbolTable::~SymbolTable() {
  if (!symbols_.empty()) ::mprotect(pages_.data(), pages_.size(), protection_);
}

void SymbolTable::unprotect(std::span<const char> file) {
  const auto head = headers_at<Elf64_Ehdr>(file, 0, 1);
  if (head.empty()) return;
  const auto sections = headers_at<Elf64_Shdr>(file, head[0].e_shoff, head[0].e_shnum);
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return;
  const auto segments = headers_at<Elf64_Phdr>(file, head[0].e_phoff, head[0].e_phnum);
  const auto segment = std::ranges::find_if(segments, [&](const Elf64_Phdr& each) {
    return each.p_type == PT_LOAD && table->sh_addr - each.p_vaddr < each.p_memsz;
  });
  if (segment == segments.end()) return;

  const Elf64_Addr start = base_ + table->sh_addr;
  const Elf64_Addr into_page = start % static_cast<Elf64_Addr>(::getpagesize());
  pages_ = {at_address<char>(start - into_page), into_page + table->sh_size};
  protection_ = PROT_READ | ((segment->p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  // A policy may forbid making a changed page executable again, so such a page stays executable.
  if (::mprotect(pages_.data(), pages_.size(), protection_ | PROT_WRITE) != 0) return;
  symbols_ = {at_address<Elf64_Sym>(start), table->sh_size / sizeof(Elf64_Sym)};
  names_ = at_address<const char>(base_ + sections[table->sh_link].sh_addr);
}

}  // namespace kiln::interpose
