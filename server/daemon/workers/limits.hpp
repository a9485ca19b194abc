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
struct PchLimits {
  std::uint64_t bytes = 0;

  /// After so long with no compile, nothing is kept. 0 for never.
  std::chrono::milliseconds idle{};
};

}  // namespace kiln::server
