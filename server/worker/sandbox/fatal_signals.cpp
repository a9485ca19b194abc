#include "server/worker/sandbox/fatal_signals.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <iterator>

#include "proto/worker/channel.hpp"

namespace kiln::server {
namespace {

// A signal handler has no argument to carry these in.
// NOLINTBEGIN(*-avoid-non-const-global-variables)
std::uintptr_t top_of_stack = 0;
FaultHandler fault_handler;
// NOLINTEND(*-avoid-non-const-global-variables)

std::span<std::uintptr_t> registers_in(void* context) {
#ifdef __aarch64__
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.regs;
#else
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
#endif
  return {reinterpret_cast<std::uintptr_t*>(registers), std::size(registers)};
}

void on_fatal_signal(int number, siginfo_t* cause, void* context) {
  const int error = errno;
  const auto address = reinterpret_cast<std::uintptr_t>(cause->si_addr);
  if (number == SIGSEGV && cause->si_code > 0) {
    if (fault_handler && fault_handler(address, registers_in(context))) {
      errno = error;
      return;
    }
    if (top_of_stack - address < 2 * proto::stack_bytes) leave(proto::out_of_stack_status);
  }
  if (number == SIGXFSZ || error == ENOMEM) leave(proto::out_of_memory_status);
  leave(proto::first_signal_status + number);
}

}  // namespace

void catch_fatal_signals() {
  top_of_stack = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  // A paused worker lives in its handler, so that has a whole stack, above a page that faults.
  const auto page = static_cast<std::size_t>(::getpagesize());
  void* spare = ::mmap(nullptr, proto::stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (spare == MAP_FAILED) throw system_error("Cannot make a stack for signals");
  ::mprotect(spare, page, PROT_NONE);
  const stack_t stack{.ss_sp = spare, .ss_flags = 0, .ss_size = proto::stack_bytes};
  ::sigaltstack(&stack, nullptr);

  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGABRT, SIGXFSZ}) ::sigaction(number, &action, nullptr);
}

void offer_faults_to(FaultHandler handler) {
  fault_handler = std::move(handler);
}

// Before _exit, AddressSanitizer would read /proc, which a confined process cannot.
void leave(int status) {
  while (true) ::syscall(SYS_exit_group, status);
}

}  // namespace kiln::server
