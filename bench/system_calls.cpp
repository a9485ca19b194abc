// Counts the system calls of one hit by tracing it, which sees every call however it is made.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

#include <kiln/client.hpp>

#include "base/descriptor.hpp"
#include "bench/measurements.hpp"

namespace kiln::bench {
namespace {

// Lets `child` run until it enters or leaves a system call, and gives that call's number.
long next_call(pid_t child) {
  int status = 0;
  user_regs_struct registers{};
  iovec room{.iov_base = &registers, .iov_len = sizeof registers};
  if (::ptrace(PTRACE_SYSCALL, child, nullptr, nullptr) != 0 || ::waitpid(child, &status, 0) < 0 ||
      ::ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &room) != 0) {
    throw system_error("Cannot trace a request");
  }
#ifdef __aarch64__
  return static_cast<long>(registers.regs[8]);
#else
  return static_cast<long>(registers.orig_rax);
#endif
}

// Prints the number of calls for a request that was made before.
void trace(std::string_view name, const Request& request) {
  const pid_t child = ::fork();
  if (child < 0) throw system_error("Cannot fork");
  if (child == 0) {
    const Client client;
    for (int i = 0; i < 3; ++i) std::ignore = client.compile(request);
    if (::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) throw system_error("Cannot be traced");
    ::kill(::getpid(), SIGSTOP);
    std::ignore = client.compile(request);
    std::ignore = ::getppid();  // Marks the end.
    ::_exit(0);
  }

  int status = 0;
  if (::waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
    throw std::runtime_error("The request that was to be traced failed");
  double calls = 0;
  while (next_call(child) != SYS_getppid) {
    ++calls;
    next_call(child);  // Its return.
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  print(name, {calls});
}

}  // namespace

void count_system_calls(const Arguments& arguments) {
  const Job job = read_jobs().at(0);
  trace("kiln", job.file_request(arguments[0]));
  trace("snapshot", job.snapshot_request(arguments[0]));
}

}  // namespace kiln::bench
