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
#include <optional>
#include <vector>

namespace kiln::server {
namespace {

constexpr std::array resources = {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA,
                                  RLIMIT_AS,  RLIMIT_NPROC, RLIMIT_NOFILE};
constexpr rlim_t usual_stack = rlim_t{8} << 20U;

// A larger number is always better.
struct Allowances {
  std::vector<rlim_t> for_a_compile;  // Too little of one of these fails a compile.
  std::vector<rlim_t> for_many;       // These only bound how much the daemon does at once.
};

// Nothing if the process is gone or hidden.
std::optional<Allowances> allowances_of(pid_t process) {
  Allowances allowances;
  rlimit limit{};
  for (const auto resource : resources) {
    if (::prlimit(process, resource, nullptr, &limit) != 0) return std::nullopt;
    const bool is_a_count = resource == RLIMIT_NPROC || resource == RLIMIT_NOFILE;
    (is_a_count ? allowances.for_many : allowances.for_a_compile).push_back(limit.rlim_max);
  }
  if (::prlimit(process, RLIMIT_STACK, nullptr, &limit) != 0) return std::nullopt;
  allowances.for_a_compile.push_back(std::min(limit.rlim_max, usual_stack));

  errno = 0;
  const int niceness = std::max(0, ::getpriority(PRIO_PROCESS, static_cast<id_t>(process)));
  if (errno != 0) return std::nullopt;
  allowances.for_many.push_back(static_cast<rlim_t>(PRIO_MAX - niceness));
  return allowances;
}

bool is_better(const std::vector<rlim_t>& one, const std::vector<rlim_t>& other) {
  return one != other && std::ranges::equal(one, other, std::greater_equal());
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
  stack.rlim_cur = std::min(stack.rlim_max, usual_stack);
  ::setrlimit(RLIMIT_STACK, &stack);

  const sched_param ordinary{};
  ::sched_setscheduler(0, SCHED_OTHER, &ordinary);
  ::setpriority(PRIO_PROCESS, 0, 0);
  constexpr int of_a_process = 1;  // IOPRIO_WHO_PROCESS, which glibc does not declare.
  ::syscall(SYS_ioprio_set, of_a_process, 0, 0);
}

bool is_less_limited(pid_t process) {
  const auto theirs = allowances_of(process);
  const auto ours = allowances_of(0);
  if (!theirs || !ours) return false;
  return theirs->for_a_compile == ours->for_a_compile
             ? is_better(theirs->for_many, ours->for_many)
             : is_better(theirs->for_a_compile, ours->for_a_compile);
}

std::string note_on_low_limits(std::uint64_t memory) {
  const auto is_below = [](auto resource, rlim_t needed) {
    rlimit limit{};
    return ::getrlimit(resource, &limit) == 0 && limit.rlim_cur < needed;
  };
  std::string options;
  if (is_below(RLIMIT_AS, memory)) options += " -v";
  if (is_below(RLIMIT_DATA, memory)) options += " -d";
  if (is_below(RLIMIT_FSIZE, memory)) options += " -f";
  if (is_below(RLIMIT_STACK, usual_stack)) options += " -s";
  if (options.empty()) return {};
  return " The cause may also be the lower `ulimit" + options +
         "` that the daemon was started with.";
}

}  // namespace kiln::server
