#pragma once

// What Kiln uses of glibc 2.34 and of Linux's newer headers, in terms of glibc 2.28. Where the C
// library is that old, CMake puts this ahead of every file.

#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>

#ifndef SYS_landlock_create_ruleset  // The same on every processor.
#define SYS_landlock_create_ruleset 444
#define SYS_landlock_add_rule 445
#define SYS_landlock_restrict_self 446
#endif

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

#if !__GLIBC_PREREQ(2, 30)
inline pid_t gettid() {
  return static_cast<pid_t>(::syscall(SYS_gettid));
}
#endif

#if !__GLIBC_PREREQ(2, 32)
inline const char* sigabbrev_np(int signal) {
  static constexpr std::array names = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  const auto index = static_cast<std::size_t>(signal - 1);
  return index < names.size() ? names[index] : nullptr;
}
#endif

#if !__GLIBC_PREREQ(2, 33)
extern "C" char end;  // Of the program's data. The heap starts at most 1 GiB after it.

struct mallinfo2 {
  std::size_t arena;
  std::size_t uordblks;
  std::size_t keepcost;
};

// mallinfo's counts wrap at 4 GiB. The break tells how often they have.
inline struct mallinfo2 mallinfo2() {
  const struct mallinfo low = ::mallinfo();
  const auto bits = [](int count) { return static_cast<std::uint32_t>(count); };
  const auto span = static_cast<std::size_t>(static_cast<char*>(::sbrk(0)) - &end);
  const std::size_t arena = span - (static_cast<std::uint32_t>(span) - bits(low.arena));
  return {.arena = arena, .uordblks = arena - bits(low.fordblks), .keepcost = bits(low.keepcost)};
}
#endif

#if !__GLIBC_PREREQ(2, 34)
/// One more than the highest descriptor that is open.
inline int kiln_descriptor_bound() {
  DIR* const folder = ::opendir("/proc/self/fd");
  if (folder == nullptr) return ::getdtablesize();
  int bound = 0;
  while (const dirent* entry = ::readdir(folder)) bound = std::max(bound, std::atoi(entry->d_name));
  ::closedir(folder);
  return bound + 1;
}

inline void closefrom(int lowest) {
  for (int file = kiln_descriptor_bound(); file-- > lowest;) ::close(file);
}

// The real one is better where the machine has it: it also closes what another thread opens now.
inline int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t* actions,
                                                    int lowest) {
  using Real = int (*)(posix_spawn_file_actions_t*, int);
  if (void* real = ::dlvsym(RTLD_DEFAULT, __func__, "GLIBC_2.34"))
    return reinterpret_cast<Real>(real)(actions, lowest);
  for (int file = kiln_descriptor_bound(); file-- > lowest;) {
    if (::posix_spawn_file_actions_addclose(actions, file) == ENOMEM) return ENOMEM;
  }
  return 0;
}
#endif
