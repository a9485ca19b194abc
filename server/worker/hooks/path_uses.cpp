#include "server/worker/hooks/path_uses.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <span>

namespace kiln::server {
namespace {

// The hooks have no argument to carry it in.
// NOLINTBEGIN(*-avoid-non-const-global-variables)
thread_local const PathUses::Listener* told =
    nullptr;  // The front end runs on the thread that calls NVRTC.
PathUses::Mode watching = PathUses::Mode::usual;
std::set<const void*> name_copiers;      // NOLINT(cert-err58-cpp)
std::set<const void*> harmless_copiers;  // NOLINT(cert-err58-cpp)
// NOLINTEND(*-avoid-non-const-global-variables)

std::size_t watched_length(const char* text) {
  const std::size_t length = std::strlen(text);
  if (text[0] == '"' && told != nullptr) (*told)({text, length});
  return length;
}

char* watched_copy(char* to, const char* from) {
  const std::string_view text = from;
  if (told != nullptr) {
    const void* copier = __builtin_return_address(0);
    if (watching == PathUses::Mode::learning) {
      if (text.starts_with('/')) {
        harmless_copiers.insert(copier);
      } else if (text.ends_with(".cu")) {
        name_copiers.insert(copier);
      }
    } else if (!harmless_copiers.contains(copier) &&
               (watching == PathUses::Mode::usual || text.starts_with('/') ||
                !name_copiers.contains(copier))) {
      (*told)(text);
    }
  }
  return static_cast<char*>(std::memmove(to, from, text.size() + 1));
}

template <class T>
T* at_address(Elf64_Addr address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

// Defining the two functions in kiln-worker would slow Kiln's own code too.
void PathUses::watch(void* library) {
  link_map* map = nullptr;
  if (::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return;
  std::map<Elf64_Sxword, Elf64_Xword> tags;
  for (const Elf64_Dyn* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry)
    tags[entry->d_tag] = entry->d_un.d_val;  // NOLINT(*-union-access)

  const auto page = static_cast<Elf64_Addr>(::getpagesize());
  for (const auto& [start, size] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& import :
         std::span(at_address<const Elf64_Rela>(tags[start]), tags[size] / sizeof(Elf64_Rela))) {
      const Elf64_Sym& symbol =
          at_address<const Elf64_Sym>(tags[DT_SYMTAB])[ELF64_R_SYM(import.r_info)];
      const std::string_view name = at_address<const char>(tags[DT_STRTAB] + symbol.st_name);
      const Elf64_Addr slot = map->l_addr + import.r_offset;
      if ((name != "strlen" && name != "strcpy") ||
          ::mprotect(at_address<void>(slot / page * page), page, PROT_READ | PROT_WRITE) != 0)
        continue;
      *at_address<void*>(slot) = name == "strlen" ? reinterpret_cast<void*>(&watched_length)
                                                  : reinterpret_cast<void*>(&watched_copy);
    }
  }
}

PathUses::PathUses(Listener listener, Mode mode) : listener_(std::move(listener)) {
  told = &listener_;
  watching = mode;
}

PathUses::~PathUses() {
  told = nullptr;
}

}  // namespace kiln::server
