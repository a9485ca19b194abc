#include "server/worker/pause/heap.hpp"

#include <malloc.h>
#include <unistd.h>

namespace kiln::server {
namespace {

char* heap_start(const struct mallinfo2& heap) {
  return static_cast<char*>(::sbrk(0)) - heap.arena;
}

const char* const first_heap_start = heap_start(::mallinfo2());

}  // namespace

std::span<std::uintptr_t> heap_words() {
  const struct mallinfo2 heap = ::mallinfo2();
  // Where the break cannot grow, malloc goes on elsewhere, and counts that too.
  if (heap_start(heap) != first_heap_start) return {static_cast<std::uintptr_t*>(::sbrk(0)), 0};
  // The loader of an older glibc copies GLIBC_TUNABLES to the break, and leaves that unaligned.
  const std::size_t padding = heap.arena % sizeof(std::uintptr_t);
  return {reinterpret_cast<std::uintptr_t*>(heap_start(heap) + padding),
          (heap.arena - padding - heap.keepcost) / sizeof(std::uintptr_t)};
}

bool lies_in(std::span<const std::uintptr_t> heap, std::uintptr_t address, std::size_t bytes) {
  const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(heap.data());
  return offset <= heap.size_bytes() && bytes <= heap.size_bytes() - offset;
}

}  // namespace kiln::server
