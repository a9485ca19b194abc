#pragma once

#include "tests/support/daemon.hpp"

namespace kiln::test {

/// The daemon's worker for its first toolchain, once that has a fork waiting for the next compile.
struct Workers {
  int fork_server = 0;
  int next_fork = 0;
  std::vector<int> paused;  ///< The snapshots and their spares.

  /// The daemon must be idle, and must have compiled with no other toolchain. `mode` is "link" for
  /// the linker's worker.
  static Workers of(const Daemon& daemon, std::string_view mode = "serve");
};

/// Freezes the process that will run the daemon's next compile, so that a test decides how long
/// that compile lasts. It first kills the snapshots, so that the compile starts in that process.
class HeldCompile {
 public:
  explicit HeldCompile(const Daemon& daemon);

  /// Returns once the daemon has begun that compile.
  void wait_for_start() const;
  void signal(int number) const;
  void release() const;

  [[nodiscard]] bool is_alive() const { return test::is_alive(fork_); }

 private:
  const Daemon& daemon_;
  int fork_ = 0;
  std::uint64_t compiles_before_;
};

}  // namespace kiln::test
