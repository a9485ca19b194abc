// Loaded into each of nvcc's programs, which look for files through these functions. Each asks the
// worker where a path really is, so that they see the same files as NVRTC does, and so that the
// worker knows every look-up. It can be called before malloc works, and uses the C library alone.
//
// A question is one packet: a Use, and the path. The answer is the real path and a NUL, or a NUL
// alone if the program may not see the file.

#include "server/worker/preload/preload.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace kiln::server::preload {
namespace {

using Path = std::array<char, longest_packet>;

// With the compile's worker gone, nothing else would end this program.
__attribute__((constructor)) void die_with_parent() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
}

// Null, with `errno` set, if there is no such file.
const char* find(Use use, const char* path, Path& packet) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  const std::size_t size = std::strlen(path) + 1;
  errno = ENAMETOOLONG;
  if (size > packet.size()) return nullptr;
  packet[0] = static_cast<char>(use);
  std::memcpy(&packet[1], path, size - 1);

  ::pthread_mutex_lock(&mutex);
  if (TEMP_FAILURE_RETRY(::send(socket, packet.data(), size, MSG_NOSIGNAL)) < 0 ||
      TEMP_FAILURE_RETRY(::recv(socket, packet.data(), packet.size(), 0)) <= 0)
    ::_exit(1);
  ::pthread_mutex_unlock(&mutex);
  errno = ENOENT;
  return packet[0] != '\0' ? packet.data() : nullptr;
}

// What is written goes by its own name, and Landlock decides. cicc may put the working folder, as
// it is told it, in front.
const char* for_writing(const char* path) {
  const std::size_t size = std::strlen(working_folder);
  return std::strncmp(path, working_folder, size) == 0 && path[size] == '/' ? path + size + 1
                                                                            : path;
}

int open_file(const char* path, int flags, mode_t mode) {
  Path packet;
  path = (flags & O_ACCMODE) == O_RDONLY ? find(Use::read, path, packet) : for_writing(path);
  return path != nullptr ? static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path, flags, mode))
                         : -1;
}

std::FILE* open_stream(const char* path, const char* mode) {
  using Open = std::FILE*(const char*, const char*);
  Path packet;
  path = mode[0] == 'r' ? find(Use::read, path, packet) : for_writing(path);
  return path != nullptr ? reinterpret_cast<Open*>(::dlsym(RTLD_NEXT, "fopen"))(path, mode)
                         : nullptr;
}

int status_of(const char* path, void* status) {
  Path packet;
  path = find(Use::status, path, packet);
  return path != nullptr ? static_cast<int>(::syscall(SYS_newfstatat, AT_FDCWD, path, status, 0))
                         : -1;
}

}  // namespace

// The assembler names keep these apart from the C library's declarations, which its headers
// redirect and fortify.
#define KILN_IN_PLACE_OF(symbol) __asm__(symbol) __attribute__((visibility("default")))

// NOLINTBEGIN(misc-use-internal-linkage,cert-dcl50-cpp,modernize-avoid-variadic-functions)
int kiln_open(const char* path, int flags, ...) KILN_IN_PLACE_OF("open");
int kiln_open64(const char* path, int flags, ...) KILN_IN_PLACE_OF("open64")
    __attribute__((alias("open")));
std::FILE* kiln_fopen(const char* path, const char* mode) KILN_IN_PLACE_OF("fopen");
std::FILE* kiln_fopen64(const char* path, const char* mode) KILN_IN_PLACE_OF("fopen64");
int kiln_stat(const char* path, void* status) KILN_IN_PLACE_OF("stat");
int kiln_xstat(int version, const char* path, void* status) KILN_IN_PLACE_OF("__xstat");
int kiln_access(const char* path, int mode) KILN_IN_PLACE_OF("access");
char* kiln_getcwd(char* buffer, std::size_t size) KILN_IN_PLACE_OF("getcwd");

int kiln_open(const char* path, int flags, ...) {
  std::va_list more;
  va_start(more, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(more, mode_t) : 0;
  va_end(more);
  return open_file(path, flags, mode);
}
// NOLINTEND(misc-use-internal-linkage,cert-dcl50-cpp,modernize-avoid-variadic-functions)

std::FILE* kiln_fopen(const char* path, const char* mode) {
  return open_stream(path, mode);
}
std::FILE* kiln_fopen64(const char* path, const char* mode) {
  return open_stream(path, mode);
}
int kiln_stat(const char* path, void* status) {
  return status_of(path, status);
}
int kiln_xstat(int /*version*/, const char* path, void* status) {
  return status_of(path, status);
}

int kiln_access(const char* path, int mode) {
  Path packet;
  path = find(Use::access, path, packet);
  return path != nullptr ? static_cast<int>(::syscall(SYS_faccessat, AT_FDCWD, path, mode)) : -1;
}

// Debug information names the working folder.
char* kiln_getcwd(char* buffer, std::size_t size) {
  if (buffer == nullptr) return ::strdup(working_folder);
  errno = ERANGE;
  const std::size_t needed = std::strlen(working_folder) + 1;
  return size >= needed ? static_cast<char*>(std::memcpy(buffer, working_folder, needed)) : nullptr;
}

}  // namespace kiln::server::preload
