#include "base/sandbox_support.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace kiln {

int landlock_version() {
  constexpr unsigned ask_version = 1;
  return static_cast<int>(
      std::max(0L, ::syscall(SYS_landlock_create_ruleset, nullptr, 0, ask_version)));
}

bool has_seccomp() {
  // With no filter to read, a kernel that takes filters says so.
  return ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, nullptr) != 0 && errno == EFAULT;
}

}  // namespace kiln
