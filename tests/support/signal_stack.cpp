// Linked into the worker under AddressSanitizer. Before a call that never returns, the sanitizer
// clears its marks on the stack. On a signal stack it reads /proc for that, which a confined worker
// cannot. A worker makes such a call there only to exit, so no mark matters.

#include <dlfcn.h>

#include <csignal>

namespace kiln::test {

// NOLINTNEXTLINE(misc-use-internal-linkage)
void before_no_return() __asm__("__asan_handle_no_return") __attribute__((visibility("default")));

void before_no_return() {
  static const auto sanitizers =
      reinterpret_cast<void (*)()>(::dlsym(RTLD_NEXT, "__asan_handle_no_return"));
  stack_t stack{};
  if (::sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_ONSTACK) == 0) sanitizers();
}

}  // namespace kiln::test
