#include "server/worker/file_watch.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "proto/hash.hpp"
#include "proto/os/file.hpp"
#include "proto/os/shared_library.hpp"
#include "proto/text.hpp"
#include "server/adapt/stand_ins.hpp"
#include "server/worker/paging.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view working_folder_alias = "/kiln";
constexpr std::string_view trees_in_alias = "/kiln/@";

// The stand-in functions have no argument to carry it in.
FileWatch* active = nullptr;  // NOLINT(*-avoid-non-const-global-variables)

// With precompiled headers NVRTC wants a scratch file in /tmp, and deletes it at once.
int scratch_file() {
  const int scratch = ::memfd_create("nvrtc", MFD_CLOEXEC);
  note_scratch_file(scratch);
  return scratch;
}

int watched_mkstemp(char* pattern) {
  return active != nullptr ? scratch_file() : ::mkostemp(pattern, 0);
}

std::FILE* watched_open(const char* path, const char* mode) {
  static const auto real_open = [] {
    std::FILE* (*function)(const char*, const char*) = nullptr;
    proto::bind_symbol(RTLD_NEXT, "fopen", function);
    return function;
  }();
  if (active == nullptr) return real_open(path, mode);

  if (mode[0] != 'r' && std::strcmp(path, FileWatch::header_path) != 0)
    return ::fdopen(scratch_file(), mode);
  const std::string real = active->admit(path, true);
  std::FILE* file = real_open(real.c_str(), mode);
  if (file == nullptr) active->note_failure(errno);
  return file;
}

int watched_stat(const char* path, struct stat* status) {
  if (active == nullptr) return ::fstatat(AT_FDCWD, path, status, 0);

  const std::string real = active->admit(path, false);
  if (::fstatat(AT_FDCWD, real.c_str(), status, 0) != 0) {
    active->note_failure(errno);
    return -1;
  }
  if (!real.starts_with('/')) {
    status->st_dev = 0;
    status->st_ino = proto::fnv1a(real);
    // A line table records both, and 0 is unknown. The user's file can differ in size from this
    // one, by its line ends or its host code, and a debugger would then take it for another.
    status->st_mtim = {};
    if (active->hides_sizes()) status->st_size = 0;
  }
  return 0;
}

// NVRTC removes its scratch file, and a precompiled header that is in the way of a new one.
int watched_remove(const char* path) {
  return active != nullptr ? 0 : ::unlinkat(AT_FDCWD, path, 0);
}

char* watched_getcwd(char* buffer, std::size_t size) {
  static const auto real_getcwd = [] {
    char* (*function)(char*, std::size_t) = nullptr;
    proto::bind_symbol(RTLD_NEXT, "getcwd", function);
    return function;
  }();
  if (active == nullptr || buffer == nullptr || size <= working_folder_alias.size()) {
    return real_getcwd(buffer, size);
  }
  buffer[working_folder_alias.copy(buffer, size)] = '\0';
  return buffer;
}

}  // namespace

FileWatch::FileWatch(proto::SourceSet sources, std::vector<std::string> toolchain_dirs, int header)
    : sources_(std::move(sources)),
      absolute_names_{sources_.in_place(sources_.main)},
      toolchain_dirs_(std::move(toolchain_dirs)),
      folder_(proto::real_path(".").value_or("")),
      header_(header) {
  active = this;
}

FileWatch::~FileWatch() {
  active = nullptr;
}

std::string FileWatch::admit(const char* path, bool opening) {
  std::string name = path;
  if (name == header_path && header_ >= 0) return proto::concat("/proc/self/fd/", header_);

  if (proto::is_within(name, stand_in_folder)) {
    // Kiln's own headers are the first of the toolchain's folders.
    std::string folder = proto::join_path(toolchain_dirs_.front(), "stand-ins");
    if (name == stand_in_folder) return folder;
    const auto file = stand_in_for(std::string_view(name).substr(stand_in_folder.size() + 1));
    if (!file) return {};
    name = proto::join_path(folder, *file);
  }
  if (name == working_folder_alias) return opening ? "" : ".";
  if (name.starts_with(trees_in_alias)) {
    // NVRTC 13.0 spells only the main file's folder so, which is no look-up. 13.5 spells all so.
    name.erase(0, working_folder_alias.size() + 1);
    if (!opening && name == proto::folder_of(sources_.main)) return find_in_trees(name);
  }
  return look_up(name, opening);
}

std::string FileWatch::look_up(const std::string& name, bool opening) {
  const std::string in_trees = sources_.in_trees(name);
  std::string found = in_trees.starts_with('/') ? "" : find_in_trees(in_trees);
  if (name.starts_with('/')) {
    // A tree can hold the toolkit's folder, as a project holds its virtual environment, or lie in
    // it. What was sent comes first.
    const std::string normal = proto::normal_path(name);
    const auto holds = [&](const std::string& dir) { return proto::is_within(normal, dir); };
    if (found.empty() && std::ranges::any_of(toolchain_dirs_, holds))
      return *record_.toolchain.insert(normal).first;
    if (opening && !found.empty()) absolute_names_.insert(name);
  }

  // NVRTC stats the main file, whose text it is handed. That is no look-up unless it is included.
  if (in_trees.starts_with('@') ? opening || in_trees != sources_.main
                                : opening && name.starts_with('/')) {
    record_.sources.insert(name);
  }
  return found;
}

std::string FileWatch::find_in_trees(const std::string& name) {
  const auto real = proto::real_path(proto::join_path(folder_, name));
  if (!real) note_failure(errno);
  if (!real || !proto::is_within(*real, folder_)) return {};
  return "." + real->substr(folder_.size());
}

std::string FileWatch::with_tree_names(std::string log) const {
  for (const std::string& name : absolute_names_) {
    const std::string in_trees = sources_.in_trees(name);
    for (std::size_t at = log.find(name); at != std::string::npos; at = log.find(name, at + 1)) {
      // Elsewhere it is the user's own text, as in a quoted #include line.
      if (at == 0 || log[at - 1] == '\n' || log[at - 1] == ' ')
        log.replace(at, name.size(), in_trees);
    }
  }
  return log;
}

std::string FileWatch::tree_name(const std::string& path) const {
  const std::string name =
      proto::is_within(path, working_folder_alias) && path != working_folder_alias
          ? path.substr(working_folder_alias.size() + 1)
          : sources_.in_trees(path);
  return name.starts_with('@') ? name : "";
}

void FileWatch::note_failure(int error) {
  if (error != ENOENT && error != ENOTDIR && error != ENAMETOOLONG) record_.fault = error;
}

}  // namespace kiln::server

// What NVRTC calls in place of the C library. The assembler names keep these apart from the C
// library's declarations, which its headers redirect and fortify.
#define KILN_STAND_IN(symbol) __asm__(symbol) __attribute__((visibility("default")))

// NOLINTBEGIN(misc-use-internal-linkage)
std::FILE* kiln_fopen(const char* path, const char* mode) KILN_STAND_IN("fopen");
std::FILE* kiln_fopen64(const char* path, const char* mode) KILN_STAND_IN("fopen64");
int kiln_xstat(int version, const char* path, struct stat* status) KILN_STAND_IN("__xstat");
int kiln_stat(const char* path, struct stat* status) KILN_STAND_IN("stat");
int kiln_mkstemp(char* pattern) KILN_STAND_IN("mkstemp");
int kiln_remove(const char* path) KILN_STAND_IN("remove");
char* kiln_getcwd(char* buffer, std::size_t size) KILN_STAND_IN("getcwd");
// NOLINTEND(misc-use-internal-linkage)

std::FILE* kiln_fopen(const char* path, const char* mode) {
  return kiln::server::watched_open(path, mode);
}
std::FILE* kiln_fopen64(const char* path, const char* mode) {
  return kiln::server::watched_open(path, mode);
}
int kiln_xstat(int /*version*/, const char* path, struct stat* status) {
  return kiln::server::watched_stat(path, status);
}
int kiln_stat(const char* path, struct stat* status) {
  return kiln::server::watched_stat(path, status);
}
int kiln_mkstemp(char* pattern) {
  return kiln::server::watched_mkstemp(pattern);
}
int kiln_remove(const char* path) {
  return kiln::server::watched_remove(path);
}
char* kiln_getcwd(char* buffer, std::size_t size) {
  return kiln::server::watched_getcwd(buffer, size);
}
