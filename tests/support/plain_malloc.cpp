// Linked into the worker under a sanitizer. NVRTC is not instrumented, so the sanitizer's
// allocator only slows it, and a compile can be paused only in the C library's heap. Kiln's code
// allocates with `new`, which stays the sanitizer's.

#include <cstddef>

namespace kiln::test {

void* plain_malloc(std::size_t size) __asm__("__libc_malloc");
void* plain_calloc(std::size_t count, std::size_t size) __asm__("__libc_calloc");
void* plain_realloc(void* block, std::size_t size) __asm__("__libc_realloc");
void plain_free(void* block) __asm__("__libc_free");

int is_checked(const void* block) __asm__("__sanitizer_get_ownership");
void* checked_realloc(void* block, std::size_t size) __asm__("__interceptor_realloc");
void checked_free(void* block) __asm__("__interceptor_free");

// NOLINTBEGIN(misc-use-internal-linkage)
#pragma GCC visibility push(default)
void* any_malloc(std::size_t size) __asm__("malloc");
void* any_calloc(std::size_t count, std::size_t size) __asm__("calloc");
void* any_realloc(void* block, std::size_t size) __asm__("realloc");
void any_free(void* block) __asm__("free");
#pragma GCC visibility pop
// NOLINTEND(misc-use-internal-linkage)

void* any_malloc(std::size_t size) {
  return plain_malloc(size);
}

void* any_calloc(std::size_t count, std::size_t size) {
  return plain_calloc(count, size);
}

// The sanitizer still makes some blocks, as in strdup.
void* any_realloc(void* block, std::size_t size) {
  return is_checked(block) != 0 ? checked_realloc(block, size) : plain_realloc(block, size);
}

void any_free(void* block) {
  if (is_checked(block) != 0) {
    checked_free(block);
  } else {
    plain_free(block);
  }
}

}  // namespace kiln::test
