#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/worker/pause/heap.hpp"

// glibc's own, which a sanitizer does not replace.
extern "C" void* glibc_malloc(std::size_t size) __asm__("__libc_malloc");

namespace kiln::test {
namespace {

// As under an emulator, which leaves the break little room.
[[noreturn]] void outgrow_the_break() {
  const auto is_in_heap = [](void* block) {
    return server::lies_in(server::heap_words(), reinterpret_cast<std::uintptr_t>(block), 1);
  };
  if (!is_in_heap(glibc_malloc(1))) ::_exit(1);
  const auto page = static_cast<std::size_t>(::getpagesize());
  char* const top = static_cast<char*>(::sbrk(0));
  char* const wall = top + (page - (reinterpret_cast<std::uintptr_t>(top) % page));
  if (::mmap(wall, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != wall)
    ::_exit(2);
  while (is_in_heap(glibc_malloc(page))) {
  }
  ::_exit(server::heap_words().empty() ? 0 : 3);
}

TEST(WorkerHeap, IsUnknownOnceMallocHasGoneOnElsewhere) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, with no other thread's heap.
  EXPECT_EXIT(outgrow_the_break(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace kiln::test
