#pragma once

#include <cstdint>
#include <string>

namespace kiln::server {

/// The processors and memory that this process may use.
struct Machine {
  unsigned cpus = 1;
  std::uint64_t memory = 0;

  /// From the affinity mask, the physical memory and the cgroups.
  static Machine read();

  /// Lowers both to the limits of this process's cgroups, version 1 or 2, and their ancestors.
  /// `root` is where /proc and /sys lie.
  void apply_cgroups(const std::string& root);

  /// How many compiles fit at once, each limited to `compile_memory`.
  [[nodiscard]] unsigned jobs(std::uint64_t compile_memory) const;

  /// What compiles may use together, if the caches can hold `for_caches`.
  [[nodiscard]] std::uint64_t memory_for_compiles(std::uint64_t for_caches) const;
};

}  // namespace kiln::server
