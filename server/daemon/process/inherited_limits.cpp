#include "server/daemon/process/inherited_limits.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace kiln::server {
namespace {

constexpr std::array resources = {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA,
                                  RLIMIT_AS,  RLIMIT_NPROC, RLIMIT_NOFILE};

// A larger number is always better. Empty if the process is gone or hidden.
std::vector<rlim_t> allowances_of(pid_t process) {
  std::vector<rlim_t> allowances;
  for (const auto resource : resources) {
    rlimit limit{};
    if (::prlimit(process, resource, nullptr, &limit) != 0) return {};
    allowances.push_back(limit.rlim_max);
  }
  errno = 0;
  const int niceness = std::max(0, ::getpriority(PRIO_PROCESS, static_cast<id_t>(process)));
  if (errno != 0) return {};
  allowances.push_back(static_cast<rlim_t>(PRIO_MAX - niceness));
  return allowances;
}

}  // namespace

void shed_inherited_limits() {
  cpu_set_t every_cpu;
  std::memset(&every_cpu, 0xff, sizeof every_cpu);
  ::sched_setaffinity(0, sizeof every_cpu, &every_cpu);
  ::unsetenv("CUDA_VISIBLE_DEVICES");
  ::unsetenv("CUDA_DEVICE_ORDER");

  for (const auto resource : resources) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(resource, &limit);
  }
  // It is also the size of each thread's stack, so the most is not the best.
  rlimit stack{};
  ::getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = std::min(stack.rlim_max, rlim_t{8} << 20U);
  ::setrlimit(RLIMIT_STACK, &stack);

  const sched_param ordinary{};
  ::sched_setscheduler(0, SCHED_OTHER, &ordinary);
  ::setpriority(PRIO_PROCESS, 0, 0);
  constexpr int of_a_process = 1;  // IOPRIO_WHO_PROCESS, which glibc does not declare.
  ::syscall(SYS_ioprio_set, of_a_process, 0, 0);
}

bool is_less_limited(pid_t process) {
  const std::vector<rlim_t> theirs = allowances_of(process);
  const std::vector<rlim_t> ours = allowances_of(0);
  return theirs != ours && std::ranges::equal(theirs, ours, std::greater_equal());
}

}  // namespace kiln::server
