#include "client/core/per_process.hpp"

#include <pthread.h>

namespace kiln::client {

std::uint64_t fork_generation() {
  static std::atomic<std::uint64_t> generation{0};
  [[maybe_unused]] static const int registered =
      ::pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace kiln::client
