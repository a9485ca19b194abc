// An LD_AUDIT library. When the loader has mapped an NVRTC, and before anything is bound to it,
// this points the library's own symbols at thunks. So every caller is reached, however it finds
// NVRTC.
//
// It is in every process of a program, in a namespace with a C library of its own that knows
// nothing of the program's threads and forks. So it does no more than this, and the work is done by
// a second library, which it loads into the program's own namespace at the first call.

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "client/interpose/audit/symbol_table.hpp"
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
std::size_t spare_bytes = 0;
int (*set_stack)(pthread_attr_t*, std::size_t) = nullptr;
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

// The others are left as they are, so dladdr(3) of one still finds NVRTC's own file.
bool may_take_a_program(std::string_view name) {
  constexpr auto take_none = std::to_array<std::string_view>(
      {"nvrtcVersion", "nvrtcGetErrorString", "nvrtcGetNumSupportedArchs", "nvrtcGetSupportedArchs",
       "nvrtcGetPCHHeapSize", "nvrtcSetPCHHeapSize"});
  return (name.starts_with("nvrtc") || name.starts_with("__nvrtc")) &&
         std::ranges::count(take_none, name) == 0;
}

// All the entries are wrapped, or none: an entry that was left out would find a program uncompiled.
void wrap(std::size_t index, const SymbolTable& table) {
  const auto is_entry = [&](const Elf64_Sym& symbol) {
    return may_take_a_program(table.function_name(symbol));
  };
  if (std::cmp_greater(std::ranges::count_if(table.symbols(), is_entry), max_entries)) return;
  for (std::size_t entry = 0; Elf64_Sym & symbol : table.symbols()) {
    if (!is_entry(symbol)) continue;
    libraries[index].entries[entry] = {
        .name = table.function_name(symbol),
        .real = table.redirect(symbol, thunks[(index * max_entries) + entry])};
    ++entry;
  }
}

// A thread's static thread-local storage comes out of its stack, and `kiln run` makes that larger.
int set_larger_stack(pthread_attr_t* attributes, std::size_t size) {
  const int status = set_stack(attributes, size);
  if (status == 0) set_stack(attributes, std::max(size, size + spare_bytes));
  return status;
}

void enlarge_stacks(const SymbolTable& table) {
  const char* tunables = std::getenv("GLIBC_TUNABLES");
  const char* setting =
      tunables != nullptr ? std::strstr(tunables, spare_storage_tunable) : nullptr;
  if (setting == nullptr) return;
  spare_bytes = std::strtoull(setting + std::strlen(spare_storage_tunable), nullptr, 0);
  for (Elf64_Sym& symbol : table.symbols()) {
    if (std::strcmp(table.function_name(symbol), "pthread_attr_setstacksize") == 0)
      set_stack = table.redirect(symbol, &set_larger_stack);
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

void note_load(link_map* map, Lmid_t space, std::uintptr_t* cookie) {
  const char* slash = std::strrchr(map->l_name, '/');
  const std::string_view name = slash != nullptr ? slash + 1 : map->l_name;
  if (space == LM_ID_BASE && (name == "libc.so.6" || name == "libpthread.so.0") &&
      set_stack == nullptr)
    enlarge_stacks(SymbolTable(*map));

  auto* const unused = std::ranges::find(cookies, nullptr);
  if (!name.starts_with("libnvrtc") || name.starts_with("libnvrtc-builtins") ||
      unused == cookies.end() || (loads == 0 && !find_answering_library()))
    return;
  const auto index = static_cast<std::size_t>(unused - cookies.begin());
  *unused = cookie;
  libraries[index] = {.map = map, .serial = ++loads};
  wrap(index, SymbolTable(*map));
}

}  // namespace
}  // namespace kiln::interpose

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)

unsigned la_version(unsigned version) {
  return std::min<unsigned>(version, LAV_CURRENT);
}

unsigned la_objopen(link_map* map, Lmid_t space, std::uintptr_t* cookie) {
  kiln::interpose::note_load(map, space, cookie);
  return 0;
}

// This is called at exit too, while other threads may still compile. So the entries stay.
unsigned la_objclose(std::uintptr_t* cookie) {
  std::ranges::replace(kiln::interpose::cookies, cookie, nullptr);
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
#pragma GCC visibility pop
