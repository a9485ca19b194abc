#include "server/worker/sandbox/system_calls.hpp"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>

#include "base/descriptor.hpp"
#include "base/sandbox_support.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

// No call here makes a socket, so those that send can reach only the daemon.
constexpr std::string_view harmless =
    "brk mmap munmap mremap mprotect madvise msync memfd_create "
    "read readv pread64 write writev pwrite64 lseek ftruncate close dup pipe pipe2 poll ppoll "
    "sendto "
    "fstat stat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 "
    "getcwd "
    "futex set_robust_list rseq sched_yield sched_getaffinity nanosleep clock_nanosleep "
    "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group "
    "getpid gettid getuid geteuid getgid getegid getrandom getrlimit getrusage uname sysinfo "
    "clock_gettime clock_getres gettimeofday time times";

// Landlock decides which programs can be run, and where files can be made and removed.
constexpr std::string_view for_programs =
    "execve vfork fork wait4 dup2 dup3 recvfrom arch_prctl set_tid_address getppid symlink "
    "symlinkat "
    "sched_get_priority_max sched_get_priority_min "
    "landlock_create_ruleset landlock_add_rule landlock_restrict_self";

void check(int result) {
  errno = -result;
  if (result < 0) throw system_error("Cannot confine the compiler (system calls)");
}

scmp_arg_cmp bits_are(unsigned argument, scmp_datum_t mask, scmp_datum_t value) {
  return {.arg = argument, .op = SCMP_CMP_MASKED_EQ, .datum_a = mask, .datum_b = value};
}

scmp_arg_cmp equals(unsigned argument, int value) {
  return {.arg = argument,
          .op = SCMP_CMP_EQ,
          .datum_a = static_cast<scmp_datum_t>(value),
          .datum_b = 0};
}

// Calls that no rule names get the default action.
class Filter {
 public:
  explicit Filter(std::uint32_t default_action)
      : context_(::seccomp_init(default_action), &::seccomp_release) {
    if (!context_) check(-ENOMEM);
    // Or else Linux before 5.16 slows the compile with a mitigation for processes that hold
    // secrets.
    ::seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_SSB, 1);
  }

  void add(std::uint32_t action, const char* name, std::initializer_list<scmp_arg_cmp> tests = {}) {
    const int number = ::seccomp_syscall_resolve_name(name);
    if (number < 0) return;  // This architecture has no such call.
    check(::seccomp_rule_add_array(context_.get(), action, number,
                                   static_cast<unsigned>(tests.size()), tests.begin()));
  }

  void load() { check(::seccomp_load(context_.get())); }

 private:
  std::unique_ptr<void, decltype(&::seccomp_release)> context_;
};

// A filter is inherited, and asking the kernel again takes calls that the first one forbids.
bool can_filter() {
  static const bool answer = has_seccomp();
  return answer;
}

}  // namespace

void limit_system_calls(Starts starts) {
  if (!can_filter()) return;
  Filter filter(SCMP_ACT_ERRNO(EPERM));
  for (const std::string& name : split(harmless, ' ')) filter.add(SCMP_ACT_ALLOW, name.c_str());

  // Before its third version, Landlock lets a file that is opened for reading be truncated.
  for (const auto& [name, flags] : {std::pair("open", 1U), std::pair("openat", 2U)}) {
    filter.add(SCMP_ACT_ALLOW, name, {bits_are(flags, O_TRUNC, 0)});
    for (const unsigned mode : {O_WRONLY, O_RDWR})
      filter.add(SCMP_ACT_ALLOW, name, {bits_are(flags, O_ACCMODE, mode)});
  }
  // Some of its other commands send signals.
  for (const int command : {F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC})
    filter.add(SCMP_ACT_ALLOW, "fcntl", {equals(1, command)});
  filter.add(SCMP_ACT_ALLOW, "prlimit64", {equals(0, 0), equals(2, 0)});

  // A fork must not signal the process that it came from.
  if (starts == Starts::forks) {
    filter.add(SCMP_ACT_ALLOW, "clone", {equals(0, CLONE_PARENT | SIGCHLD)});
    for (const char* name : {"recvmsg", "seccomp"}) filter.add(SCMP_ACT_ALLOW, name);
  } else {
    filter.add(SCMP_ACT_ALLOW, "tgkill", {equals(0, ::getpid())});
  }
  if (starts != Starts::nothing) {
    filter.add(SCMP_ACT_ALLOW, "prctl", {equals(0, PR_SET_PDEATHSIG), equals(1, SIGKILL)});
    filter.add(SCMP_ACT_ALLOW, "prctl", {equals(0, PR_SET_NO_NEW_PRIVS)});
  }
  if (starts == Starts::children) {
    filter.add(SCMP_ACT_ALLOW, "clone", {equals(0, SIGCHLD)});
    for (const char* name : {"wait4", "dup2", "dup3"}) filter.add(SCMP_ACT_ALLOW, name);
  }
  if (starts == Starts::programs) {
    for (const std::string& name : split(for_programs, ' '))
      filter.add(SCMP_ACT_ALLOW, name.c_str());
    if (landlock_version() > 0) {
      for (const char* name : {"unlink", "unlinkat"}) filter.add(SCMP_ACT_ALLOW, name);
    }
    constexpr scmp_datum_t leaves = CLONE_PARENT | CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID |
                                    CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    filter.add(SCMP_ACT_ALLOW, "clone", {bits_are(0, leaves, 0)});
    // Such a pair is connected for good, so it reaches no other socket.
    filter.add(SCMP_ACT_ALLOW, "socketpair",
               {equals(0, AF_UNIX), equals(1, SOCK_SEQPACKET | SOCK_CLOEXEC)});
    filter.add(SCMP_ACT_ALLOW, "fcntl", {equals(1, F_DUPFD)});
  }

  // A filter cannot read clone3's flags. Without it, the C library starts threads with clone.
  filter.add(SCMP_ACT_ALLOW, "clone", {bits_are(0, CLONE_THREAD, CLONE_THREAD)});
  filter.add(SCMP_ACT_ERRNO(ENOSYS), "clone3");
  filter.load();
}

void forbid_forks() {
  if (!can_filter()) return;
  Filter filter(SCMP_ACT_ALLOW);
  filter.add(SCMP_ACT_ERRNO(EPERM), "clone", {bits_are(0, CLONE_THREAD, 0)});
  filter.load();
}

}  // namespace kiln::server
