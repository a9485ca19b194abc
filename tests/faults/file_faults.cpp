// Stands in for the C library's file functions, and fails them as a FaultPlan says.

#include "tests/faults/file_faults.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <type_traits>

namespace {

using kiln::test::FaultPlan;

FaultPlan* plan() {
  static FaultPlan* const mapped = []() -> FaultPlan* {
    const char* const path = std::getenv("FILE_FAULTS");
    if (path == nullptr || std::string_view(program_invocation_short_name) != "kilnd")
      return nullptr;
    const auto file = static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC));
    return static_cast<FaultPlan*>(
        ::mmap(nullptr, sizeof(FaultPlan), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }();
  return mapped;
}

bool fails(const char* path) {
  const auto is_under = [&](const char* variable) {
    const char* const folder = std::getenv(variable);
    return folder != nullptr && std::string_view(path).starts_with(folder);
  };
  if ((!is_under("KILN_CACHE_DIR") && !is_under("TMPDIR")) || plan() == nullptr) return false;
  const int number = ++plan()->seen;
  if (number < plan()->first || number > plan()->last) return false;
  if (plan()->error == 0) ::raise(SIGKILL);
  errno = plan()->error;
  return true;
}

bool fails(int descriptor) {
  std::array<char, 32> link{};
  std::array<char, 512> path{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  return ::syscall(SYS_readlinkat, AT_FDCWD, link.data(), path.data(), path.size() - 1) > 0 &&
         fails(path.data());
}

template <class Result>
Result failure() {
  if constexpr (std::is_pointer_v<Result>) {
    return nullptr;
  } else {
    return -1;
  }
}

}  // namespace

// Any integer or pointer travels in a register, so four words pass on whatever the arguments are.
// NOLINTBEGIN(misc-use-internal-linkage,bugprone-macro-parentheses)
#define FALLIBLE(Result, name, First, subject)                                   \
  Result fallible_##name(First a, const char* b, long c, long d) __asm__(#name)  \
      __attribute__((visibility("default")));                                    \
  Result fallible_##name(First a, const char* b, long c, long d) {               \
    static auto* const real =                                                    \
        reinterpret_cast<decltype(&fallible_##name)>(::dlsym(RTLD_NEXT, #name)); \
    return fails(subject) ? failure<Result>() : real(a, b, c, d);                \
  }

FALLIBLE(int, open, const char*, a)
FALLIBLE(int, stat, const char*, a)
FALLIBLE(int, lstat, const char*, a)
FALLIBLE(int, mkdir, const char*, a)
FALLIBLE(int, chmod, const char*, a)
FALLIBLE(int, rename, const char*, a)
FALLIBLE(int, unlink, const char*, a)
FALLIBLE(int, remove, const char*, a)
FALLIBLE(int, symlink, const char*, b)
FALLIBLE(char*, mkdtemp, const char*, a)
FALLIBLE(void*, opendir, const char*, a)
FALLIBLE(int, openat, int, b)
FALLIBLE(int, utimensat, int, b)
FALLIBLE(int, unlinkat, int, a)
FALLIBLE(int, fstat, int, a)
FALLIBLE(int, flock, int, a)
FALLIBLE(int, fcntl, int, a)
FALLIBLE(long, read, int, a)
FALLIBLE(long, write, int, a)
FALLIBLE(long, pread, int, a)
FALLIBLE(long, pwrite, int, a)

// It has five arguments.
int kiln_statx(int folder, const char* path, int flags, unsigned mask,
               void* status) __asm__("statx") __attribute__((visibility("default")));
int kiln_statx(int folder, const char* path, int flags, unsigned mask, void* status) {
  return fails(path) ? -1
                     : static_cast<int>(::syscall(SYS_statx, folder, path, flags, mask, status));
}
// NOLINTEND(misc-use-internal-linkage,bugprone-macro-parentheses)
