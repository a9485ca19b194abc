// An LD_AUDIT library. When the loader has mapped an NVRTC, and before anything is bound to it,
// this points the library's own symbols at thunks. So every caller is reached, however it finds
// NVRTC.
//
// It is in every process of a program, in a namespace with a C library of its own that knows
// nothing of the program's threads and forks. So it does no more than this, and the work is done by
// a second library, which it loads into the program's own namespace at the first call.

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include "client/interpose/audit/wrapped.hpp"

namespace kiln::interpose {
namespace {

constexpr std::size_t max_libraries = 8;
constexpr std::size_t max_entries = std::tuple_size_v<decltype(Library::entries)>;

// The loader calls with its lock held, and a thunk has no argument to carry these in.
// NOLINTBEGIN(*-avoid-non-const-global-variables)
std::array<Library, max_libraries> libraries;
std::array<std::uintptr_t*, max_libraries> cookies;  // Null for a library that is not loaded.
std::uint64_t loads = 0;
std::array<char, PATH_MAX> answering_library;
std::atomic<Answer*> answer = nullptr;
// NOLINTEND(*-avoid-non-const-global-variables)

Word pass_through(const Library& /*library*/, const Entry& entry, const Arguments& arguments) {
  return entry(arguments);
}

[[gnu::noinline]] Word dispatch(std::size_t slot, const Arguments& arguments) {
  Answer* found = answer.load();
  if (found == nullptr) {
    void* handle = ::dlmopen(LM_ID_BASE, answering_library.data(), RTLD_NOW | RTLD_LOCAL);
    void* symbol = handle != nullptr ? ::dlsym(handle, answer_symbol) : nullptr;
    answer = found = symbol != nullptr ? reinterpret_cast<Answer*>(symbol) : &pass_through;
  }
  const Library& library = libraries[slot / max_entries];
  return found(library, library.entries[slot % max_entries], arguments);
}

template <std::size_t Slot, class... Words>
Word thunk(Words... words) {
  return dispatch(Slot, {words...});
}

template <std::size_t... Slots>
constexpr std::array<Function*, sizeof...(Slots)> thunks_for(
    std::index_sequence<Slots...> /*slots*/) {
  return {&thunk<Slots>...};
}

constexpr auto thunks = thunks_for(std::make_index_sequence<max_libraries * max_entries>());

template <class T>
T* at_address(Word address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The others are left as they are, so dladdr(3) of one still finds NVRTC's own file.
bool may_take_a_program(std::string_view name) {
  constexpr auto take_none = std::to_array<std::string_view>(
      {"nvrtcVersion", "nvrtcGetErrorString", "nvrtcGetNumSupportedArchs", "nvrtcGetSupportedArchs",
       "nvrtcGetPCHHeapSize", "nvrtcSetPCHHeapSize"});
  return (name.starts_with("nvrtc") || name.starts_with("__nvrtc")) &&
         std::ranges::count(take_none, name) == 0;
}

// Headers of the library's file, of which the loader gives no copy. Empty if they are not there.
template <class Header>
std::span<const Header> headers_at(std::string_view file, std::size_t offset, std::size_t count) {
  if (offset > file.size() || count > (file.size() - offset) / sizeof(Header)) return {};
  return {reinterpret_cast<const Header*>(file.data() + offset), count};
}

// All the entries are wrapped, or none: an entry that was left out would find a program uncompiled.
void wrap_symbols(std::size_t index, std::span<Elf64_Sym> symbols, const char* names) {
  const auto is_entry = [&](const Elf64_Sym& symbol) {
    return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
           may_take_a_program(names + symbol.st_name);
  };
  if (std::cmp_greater(std::ranges::count_if(symbols, is_entry), max_entries)) return;
  Library& library = libraries[index];
  for (std::size_t entry = 0; Elf64_Sym & symbol : symbols) {
    if (!is_entry(symbol)) continue;
    library.entries[entry] = {.name = names + symbol.st_name,
                              .real = at_address<Function>(library.map->l_addr + symbol.st_value)};
    symbol.st_value =
        reinterpret_cast<Word>(thunks[(index * max_entries) + entry++]) - library.map->l_addr;
  }
}

void wrap(std::size_t index, std::string_view file) {
  const auto head = headers_at<Elf64_Ehdr>(file, 0, 1);
  if (head.empty()) return;
  const auto sections = headers_at<Elf64_Shdr>(file, head[0].e_shoff, head[0].e_shnum);
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size()) return;

  const Word base = libraries[index].map->l_addr;
  const auto page = static_cast<Word>(::getpagesize());
  const Word start = (base + table->sh_addr) / page * page;
  const std::size_t length = base + table->sh_addr + table->sh_size - start;
  for (const Elf64_Phdr& segment : headers_at<Elf64_Phdr>(file, head[0].e_phoff, head[0].e_phnum)) {
    if (segment.p_type != PT_LOAD || table->sh_addr - segment.p_vaddr >= segment.p_memsz) continue;
    if (::mprotect(at_address<void>(start), length, PROT_READ | PROT_WRITE) != 0) return;
    wrap_symbols(index,
                 {at_address<Elf64_Sym>(base + table->sh_addr), table->sh_size / sizeof(Elf64_Sym)},
                 at_address<const char>(base + sections[table->sh_link].sh_addr));
    ::mprotect(at_address<void>(start), length,
               PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                   ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0));
  }
}

bool find_answering_library() {
  constexpr std::string_view name = "libkiln-run.so";
  Dl_info self{};
  if (::dladdr(&loads, &self) == 0) return false;
  const std::size_t folder = std::string_view(self.dli_fname).rfind('/') + 1;
  if (folder + name.size() >= answering_library.size()) return false;
  std::ranges::copy(name, std::copy_n(self.dli_fname, folder, answering_library.begin()));
  return true;
}

void note_load(link_map* map, std::uintptr_t* cookie) {
  const char* slash = std::strrchr(map->l_name, '/');
  const std::string_view name = slash != nullptr ? slash + 1 : map->l_name;
  auto* const unused = std::ranges::find(cookies, nullptr);
  if (!name.starts_with("libnvrtc") || name.starts_with("libnvrtc-builtins") ||
      unused == cookies.end() || (loads == 0 && !find_answering_library()))
    return;

  const int file = ::open(map->l_name, O_RDONLY | O_CLOEXEC);
  struct stat status{};
  const auto size = ::fstat(file, &status) == 0 ? static_cast<std::size_t>(status.st_size) : 0;
  void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  ::close(file);
  if (bytes == MAP_FAILED) return;
  const auto index = static_cast<std::size_t>(unused - cookies.begin());
  *unused = cookie;
  libraries[index] = {.map = map, .serial = ++loads};
  wrap(index, {static_cast<const char*>(bytes), size});
  ::munmap(bytes, size);
}

}  // namespace
}  // namespace kiln::interpose

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)

unsigned la_version(unsigned version) {
  return std::min<unsigned>(version, LAV_CURRENT);
}

unsigned la_objopen(link_map* map, Lmid_t /*space*/, std::uintptr_t* cookie) {
  kiln::interpose::note_load(map, cookie);
  return 0;
}

// This is called at exit too, while other threads may still compile. So the entries stay.
unsigned la_objclose(std::uintptr_t* cookie) {
  std::ranges::replace(kiln::interpose::cookies, cookie, nullptr);
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
#pragma GCC visibility pop
