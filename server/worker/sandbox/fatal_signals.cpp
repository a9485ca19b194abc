#include "server/worker/sandbox/fatal_signals.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>

#include "proto/worker/channel.hpp"

namespace kiln::server {
namespace {

// A signal handler has no argument to carry it in.
std::uintptr_t top_of_stack = 0;  // NOLINT(*-avoid-non-const-global-variables)

// Before _exit, AddressSanitizer would read /proc, which a confined process cannot.
void leave(int status) {
  ::syscall(SYS_exit_group, status);
}

void on_fatal_signal(int number, siginfo_t* cause, void* /*context*/) {
  const std::uintptr_t depth = top_of_stack - reinterpret_cast<std::uintptr_t>(cause->si_addr);
  if (number == SIGSEGV && cause->si_code > 0 && depth < 2 * proto::stack_bytes)
    leave(proto::out_of_stack_status);
  if (number == SIGXFSZ || errno == ENOMEM) leave(proto::out_of_memory_status);
  ::raise(number);
}

}  // namespace

void catch_fatal_signals() {
  top_of_stack = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  static std::array<char, std::size_t{64} * 1024> spare;
  const stack_t stack{.ss_sp = spare.data(), .ss_flags = 0, .ss_size = spare.size()};
  ::sigaltstack(&stack, nullptr);

  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  for (const int number : {SIGSEGV, SIGABRT, SIGXFSZ}) ::sigaction(number, &action, nullptr);
}

}  // namespace kiln::server
