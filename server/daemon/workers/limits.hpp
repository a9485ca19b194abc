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

/// Each of these is a process, and takes two of the daemon's descriptors.
inline constexpr std::size_t max_snapshots = 64;
inline constexpr std::size_t max_spares = 12;

/// What the compiler keeps between compiles.
struct SnapshotLimits {
  std::uint64_t bytes = 0;

  /// After so long with no compile, nothing is kept. 0 for never.
  std::chrono::milliseconds idle{};
};

}  // namespace kiln::server
