// The asan preset's options decide whether leaks are found at all. With a malloc_context_size below
// 2, GCC's checker takes every block for reachable.

#include <gtest/gtest.h>

#include <cstdlib>

namespace kiln::test {
namespace {

#ifdef __SANITIZE_ADDRESS__
[[noreturn]] void leak_and_exit() {
  static int* volatile last = nullptr;
  for (int i = 0; i < 100; ++i) last = new int(i);
  std::exit(last == nullptr ? 1 : 0);
}

TEST(LeakCheck, FailsAProcessThatLeaks) {
  EXPECT_DEATH(leak_and_exit(), "detected memory leaks");
}
#endif

}  // namespace
}  // namespace kiln::test
