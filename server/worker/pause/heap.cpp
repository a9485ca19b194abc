#include "server/worker/pause/heap.hpp"

#include <malloc.h>
#include <unistd.h>

namespace kiln::server {

std::span<std::uintptr_t> heap_words() {
  const struct mallinfo2 heap = ::mallinfo2();
  constexpr std::size_t word = sizeof(std::uintptr_t);
  return {static_cast<std::uintptr_t*>(::sbrk(0)) - (heap.arena / word),
          (heap.arena - heap.keepcost) / word};
}

bool lies_in(std::span<const std::uintptr_t> heap, std::uintptr_t address, std::size_t bytes) {
  const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(heap.data());
  return offset <= heap.size_bytes() && bytes <= heap.size_bytes() - offset;
}

}  // namespace kiln::server
