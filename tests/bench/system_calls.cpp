// Counts the system calls of one hit by tracing it, which sees every call however it is made.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <stdexcept>

#include <kiln/client.hpp>

#include "proto/os/descriptor.hpp"
#include "tests/bench/measurements.hpp"

namespace kiln::bench {
namespace {

bool is_for_the_socket(long call) {
#ifdef SYS_poll
  if (call == SYS_poll) return true;
#endif
  constexpr std::array<long, 5> calls = {SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg,
                                         SYS_ppoll};
  return std::ranges::find(calls, call) != calls.end();
}

// Lets `child` run until it enters or leaves a system call, and gives that call's number.
long next_call(pid_t child) {
  int status = 0;
  user_regs_struct registers{};
  iovec room{.iov_base = &registers, .iov_len = sizeof registers};
  if (::ptrace(PTRACE_SYSCALL, child, nullptr, nullptr) != 0 || ::waitpid(child, &status, 0) < 0 ||
      ::ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &room) != 0) {
    throw proto::system_error("Cannot trace a request");
  }
#ifdef __aarch64__
  return static_cast<long>(registers.regs[8]);
#else
  return static_cast<long>(registers.orig_rax);
#endif
}

// Prints the calls for the socket and the others, for a request that was made before.
void trace(std::string_view name, const Request& request) {
  const pid_t child = ::fork();
  if (child < 0) throw proto::system_error("Cannot fork");
  if (child == 0) {
    const Client client;
    for (int i = 0; i < 3; ++i) std::ignore = client.compile(request);
    if (::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0)
      throw proto::system_error("Cannot be traced");
    ::kill(::getpid(), SIGSTOP);
    std::ignore = client.compile(request);
    std::ignore = ::getppid();  // Marks the end.
    ::_exit(0);
  }

  int status = 0;
  if (::waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
    throw std::runtime_error("The request that was to be traced failed");
  double socket_calls = 0;
  double other_calls = 0;
  for (long call = next_call(child); call != SYS_getppid; call = next_call(child)) {
    ++(is_for_the_socket(call) ? socket_calls : other_calls);
    next_call(child);  // Its return.
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  print(name, {socket_calls, other_calls});
}

}  // namespace

void count_system_calls(const Arguments& arguments) {
  const Job job = read_jobs().at(0);
  trace("kiln", job.file_request(arguments[0]));
}

}  // namespace kiln::bench
