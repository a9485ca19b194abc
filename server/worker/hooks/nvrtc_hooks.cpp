// NVRTC has no way to list what it looked for, so kiln-worker defines the C library functions that
// it looks with. It defines those that would make two runs differ too.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "proto/worker/clock_trap.hpp"
#include "server/scan/stand_ins.hpp"
#include "server/worker/dialect/dialect.hpp"
#include "server/worker/hooks/paging.hpp"
#include "server/worker/sandbox/file_view.hpp"

namespace kiln::server {
namespace {

struct Hooked {
  FileView* watch = nullptr;
  int pch = -1;
  Dialect* dialect = nullptr;
  bool reads_clock = false;
};

// The hooks have no argument to carry it in.
Hooked active;  // NOLINT(*-avoid-non-const-global-variables)

bool is_supplied_header(std::string_view path) {
  return active.dialect != nullptr && path == concat(stand_in_folder, '/', supplied_header);
}

std::string real_path_of(const char* path, bool opening) {
  if (active.pch >= 0 && std::strcmp(path, FileView::pch_path) == 0)
    return concat("/proc/self/fd/", active.pch);
  return active.watch->admit(path, opening);
}

std::FILE* file_with(std::string_view text) {
  std::FILE* file = ::fdopen(::memfd_create("source", MFD_CLOEXEC), "w+");
  if (file != nullptr && std::fwrite(text.data(), 1, text.size(), file) == text.size() &&
      std::fseek(file, 0, SEEK_SET) == 0)
    return file;
  active.watch->note_failure(ENOMEM);
  return nullptr;
}

// Nothing if NVRTC is to read the file as it is. No exception can pass through NVRTC.
std::optional<std::string> text_in_dialect(const char* path, const std::string& real) try {
  if (is_supplied_header(path)) return active.dialect->supplied();
  if (active.dialect == nullptr || !real.starts_with("./")) return std::nullopt;
  return active.dialect->guarded(real.substr(2),
                                 read_file(real, proto::limits::source_bytes).bytes);
} catch (const Error&) {
  return std::nullopt;  // It is no file, and opening it says so.
} catch (const std::exception&) {
  active.watch->note_failure(ENOMEM);
  return std::nullopt;
}

// With precompiled headers NVRTC wants a scratch file in /tmp, and deletes it at once.
int scratch_file() {
  const int scratch = ::memfd_create("nvrtc", MFD_CLOEXEC);
  note_scratch_file(scratch);
  return scratch;
}

int watched_mkstemp(char* pattern) {
  return active.watch != nullptr ? scratch_file() : ::mkostemp(pattern, 0);
}

std::FILE* watched_open(const char* path, const char* mode) {
  static const auto real_open = [] {
    std::FILE* (*function)(const char*, const char*) = nullptr;
    bind_symbol(RTLD_NEXT, "fopen", function);
    return function;
  }();
  if (active.watch == nullptr) return real_open(path, mode);

  if (mode[0] != 'r' && std::strcmp(path, FileView::pch_path) != 0)
    return ::fdopen(scratch_file(), mode);
  const std::string real = real_path_of(path, true);
  if (const auto text = active.watch->text_of(real)) return file_with(*text);
  if (const auto text = text_in_dialect(path, real)) return file_with(*text);
  std::FILE* file = real_open(real.c_str(), mode);
  if (file == nullptr) active.watch->note_failure(errno);
  return file;
}

int watched_stat(const char* path, struct stat* status) {
  if (active.watch == nullptr) return ::fstatat(AT_FDCWD, path, status, 0);

  const std::string real = real_path_of(path, false);
  const bool is_in_trees = real.starts_with('.');
  if (is_in_trees ? !active.watch->status_of(real, *status)
                  : ::fstatat(AT_FDCWD, real.c_str(), status, 0) != 0) {
    active.watch->note_failure(errno);
    return -1;
  }
  // `#pragma once` goes by inode number, and a precompiled header remembers the numbers from the
  // folder that it was made in. So a file's number follows from its name.
  if (is_in_trees) {
    status->st_dev = 0;
    status->st_ino = fnv1a(real);
  }
  return 0;
}

// NVRTC removes its scratch file, and a precompiled header that is in the way of a new one.
int watched_remove(const char* path) {
  if (active.watch != nullptr || ::unlinkat(AT_FDCWD, path, 0) == 0) return 0;
  return errno == EISDIR ? ::unlinkat(AT_FDCWD, path, AT_REMOVEDIR) : -1;
}

char* watched_getcwd(char* buffer, std::size_t size) {
  static const auto real_getcwd = [] {
    char* (*function)(char*, std::size_t) = nullptr;
    bind_symbol(RTLD_NEXT, "getcwd", function);
    return function;
  }();
  if (active.watch == nullptr || buffer == nullptr) return real_getcwd(buffer, size);
  const std::string_view working_folder = active.watch->working_folder();
  if (size <= working_folder.size()) {
    errno = ERANGE;
    return nullptr;
  }
  buffer[working_folder.copy(buffer, size)] = '\0';
  return buffer;
}

char* watched_ctime(const time_t* time) {
  static std::array<char, 32> text{};
  if (active.watch == nullptr || active.reads_clock) return ::ctime_r(time, text.data());
  text = {};
  proto::clock_trap::text_of_ctime.copy(text.data(), text.size() - 1);
  return text.data();
}

// Before 12.9, NVRTC puts it into the names of what has internal linkage.
pid_t watched_getpid() {
  const bool is_fixed = active.watch != nullptr && active.watch->fixes_process_id();
  return is_fixed ? 1 : static_cast<pid_t>(::syscall(SYS_getpid));
}

}  // namespace

FileView::OverNvrtc::OverNvrtc(FileView& watch, int pch, Dialect* dialect, bool reads_clock) {
  active = {.watch = &watch, .pch = pch, .dialect = dialect, .reads_clock = reads_clock};
}

FileView::OverNvrtc::~OverNvrtc() {
  active = {};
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
char* kiln_ctime(const time_t* time) KILN_STAND_IN("ctime");
pid_t kiln_getpid() KILN_STAND_IN("getpid");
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
char* kiln_ctime(const time_t* time) {
  return kiln::server::watched_ctime(time);
}
pid_t kiln_getpid() {
  return kiln::server::watched_getpid();
}
