// Preloaded, this makes a program see the kind of system that OTHER_SYSTEM names.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

namespace {

bool system_is(std::string_view kind) {
  const char* const named = std::getenv("OTHER_SYSTEM");
  return named != nullptr && named == kind;
}

// NFS answers from its cache of attributes, unless it is made to ask its server.
template <class Status>
int through_cache(long result, const char* path, Status* status, bool asks_server) {
  static std::mutex mutex;
  static auto& cache = *new std::map<std::string, Status>();  // It outlasts the program's threads.
  if (result != 0 || !system_is("nfs") || std::string_view(path).find("/nfs/") == std::string::npos)
    return static_cast<int>(result);
  const std::scoped_lock lock(mutex);
  if (asks_server) cache[path] = *status;
  *status = cache.try_emplace(path, *status).first->second;
  return 0;
}

}  // namespace

#define IN_PLACE_OF(symbol) __asm__(symbol) __attribute__((visibility("default")))

// NOLINTBEGIN(misc-use-internal-linkage)
int other_flock(int file, int how) IN_PLACE_OF("flock");
int other_getsockopt(int socket, int level, int name, void* value, socklen_t* size)
    IN_PLACE_OF("getsockopt");
int other_lstat(const char* path, struct stat* status) IN_PLACE_OF("lstat");
int other_statx(int folder, const char* path, int flags, unsigned mask, struct statx* status)
    IN_PLACE_OF("statx");
std::FILE* other_fopen(const char* path, const char* mode) IN_PLACE_OF("fopen");
// NOLINTEND(misc-use-internal-linkage)

// A Cray's home folder has no locks, though its runtime folder has.
int other_flock(int file, int how) {
  constexpr int not_supported = 524;
  std::string path(4096, '\0');
  const std::string link = "/proc/self/fd/" + std::to_string(file);
  if (!system_is("cray") || ::readlink(link.c_str(), path.data(), path.size()) < 0 ||
      path.find("/cache/") == std::string::npos)
    return static_cast<int>(::syscall(SYS_flock, file, how));
  errno = not_supported;
  return -1;
}

int other_getsockopt(int socket, int level, int name, void* value, socklen_t* size) {
  if (!system_is("gvisor") || level != SOL_SOCKET || name != SO_PEERCRED)
    return static_cast<int>(::syscall(SYS_getsockopt, socket, level, name, value, size));
  *static_cast<ucred*>(value) = {.pid = ::getpid(), .uid = ::geteuid(), .gid = ::getegid()};
  return 0;
}

int other_lstat(const char* path, struct stat* status) {
  return through_cache(::fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW), path, status, false);
}

int other_statx(int folder, const char* path, int flags, unsigned mask, struct statx* status) {
  constexpr unsigned unique_mount_id = 0x4000;
  if (system_is("linux-6.7")) mask &= ~unique_mount_id;
  return through_cache(::syscall(SYS_statx, folder, path, flags, mask, status), path, status,
                       (flags & AT_STATX_FORCE_SYNC) != 0);
}

std::FILE* other_fopen(const char* path, const char* mode) {
  static auto* const real = reinterpret_cast<decltype(&other_fopen)>(::dlsym(RTLD_NEXT, "fopen"));
  const bool is_page_size = system_is("arm") && std::string_view(path).ends_with("/hpage_pmd_size");
  return real(is_page_size ? std::getenv("HUGE_PAGE_SIZE_FILE") : path, mode);
}
