// NVRTC has no way to list what it looked for, so kiln-worker defines the C library functions that
// it looks with. It defines those that would make two runs differ too.

#include <fcntl.h>
#include <stdio_ext.h>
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
#include "server/worker/sandbox/file_view.hpp"

namespace kiln::server {
namespace {

struct DiskStatus {
  std::string path;
  struct stat status{};
  int error = ENOENT;
};

struct Hooked {
  FileView* watch = nullptr;
  FileView::OverNvrtc::Reader reader;
  bool reads_clock = false;
  DiskStatus last = {};
};

// The hooks have no argument to carry it in.
Hooked active;  // NOLINT(*-avoid-non-const-global-variables)

// With no descriptor behind it, the stream has a position of its own in each fork of a paused
// compile.
std::FILE* file_with(std::string_view text) {
  std::FILE* file = ::fmemopen(nullptr, text.size() + 1, "w+");
  if (file == nullptr || std::fwrite(text.data(), 1, text.size(), file) != text.size() ||
      std::fseek(file, 0, SEEK_SET) != 0)
    throw std::bad_alloc();
  ::__fsetlocking(file, FSETLOCKING_BYCALLER);  // NVRTC reads a character at a time.
  return file;
}

// NVRTC asks about each path up to five times in a row. One answer does for all, since the daemon
// drops a compile during which a file of the toolchain has changed.
bool status_on_disk(const std::string& real, struct stat& status) {
  DiskStatus& last = active.last;
  if (real != last.path) {
    last.path = real;
    last.error = ENOENT;
    if (!real.empty())
      last.error = ::fstatat(AT_FDCWD, real.c_str(), &last.status, 0) == 0 ? 0 : errno;
  }
  if (last.error == 0) {
    status = last.status;
    status.st_mtim = {};  // A line table would record it, and the key leaves it out.
    return true;
  }
  active.watch->note_failure(errno = last.error);
  return false;
}

std::optional<std::string> text_on_disk(const std::string& real) {
  struct stat status{};
  if (!status_on_disk(real, status) || !S_ISREG(status.st_mode)) return std::nullopt;
  return read_file(real, proto::limits::source_bytes).bytes;
}

// No exception can pass through NVRTC.
std::FILE* open_in_view(const char* path) try {
  const std::string real = active.watch->admit(path, true);
  std::optional<std::string> text;
  if (real.starts_with('.')) {
    text = active.watch->text_of(real);
  } else {
    text = text_on_disk(real);
  }
  errno = ENOENT;
  if (!text) return nullptr;
  return file_with(active.reader ? active.reader(path, real, std::move(*text)) : *text);
} catch (const std::exception&) {
  active.watch->note_failure(errno == ENOENT || errno == 0 ? ENOMEM : errno);
  return nullptr;
}

int watched_mkstemp(char* pattern) {
  return active.watch != nullptr ? ::memfd_create("nvrtc", MFD_CLOEXEC) : ::mkostemp(pattern, 0);
}

std::FILE* watched_open(const char* path, const char* mode) {
  static const auto real_open = [] {
    std::FILE* (*function)(const char*, const char*) = nullptr;
    bind_symbol(RTLD_NEXT, "fopen", function);
    return function;
  }();
  if (active.watch == nullptr) return real_open(path, mode);
  return mode[0] == 'r' ? open_in_view(path) : ::fdopen(::memfd_create("nvrtc", MFD_CLOEXEC), mode);
}

int watched_stat(const char* path, struct stat* status) {
  if (active.watch == nullptr) return ::fstatat(AT_FDCWD, path, status, 0);

  const std::string real = active.watch->admit(path, false);
  if (!real.starts_with('.')) return status_on_disk(real, *status) ? 0 : -1;
  active.watch->status_of(real, *status);
  status->st_dev = 0;
  status->st_ino = fnv1a(active.watch->identity_of(real));
  return 0;
}

// NVRTC removes its scratch files.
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

FileView::OverNvrtc::OverNvrtc(FileView& watch, Reader reader, bool reads_clock) {
  active = {.watch = &watch, .reader = std::move(reader), .reads_clock = reads_clock};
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
