#pragma once

#include <chrono>
#include <cstdint>

namespace kiln::server {

/// What one compile may use.
struct CompileLimits {
  std::chrono::milliseconds time{};
  std::uint64_t memory = 0;
};

}  // namespace kiln::server
