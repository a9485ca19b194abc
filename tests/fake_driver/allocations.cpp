#include "tests/fake_driver/allocations.hpp"

#include <cstdlib>
#include <new>

namespace {

std::size_t& counter() {
  thread_local std::size_t count = 0;
  return count;
}

}  // namespace

std::size_t kiln::test::allocations() {
  return counter();
}

void* operator new(std::size_t size) {
  ++counter();
  if (void* memory = std::malloc(size > 0 ? size : 1)) return memory;
  throw std::bad_alloc();
}

// A sanitizer has one of its own, whose memory `free` must not get.
void* operator new(std::size_t size, const std::nothrow_t& /*unused*/) noexcept {
  ++counter();
  return std::malloc(size > 0 ? size : 1);
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
