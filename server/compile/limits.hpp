#pragma once

#include <chrono>
#include <cstdint>

namespace kiln::server {

/// What one compile may use.
struct CompileLimits {
  std::chrono::milliseconds time{};
  std::uint64_t memory = 0;
  std::uint64_t total_memory = 0;  ///< With all the others that run meanwhile.
};

/// What the compiler keeps between compiles.
struct WarmLimits {
  std::uint64_t header_bytes = 0;
  std::chrono::milliseconds
      idle{};  ///< After so long with no compile it keeps nothing; 0 for never.
};

}  // namespace kiln::server
