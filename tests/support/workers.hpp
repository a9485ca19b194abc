#pragma once

#include "tests/support/daemon.hpp"

namespace kiln::test {

/// The daemon's worker for its first toolchain, once that has a fork waiting for the next compile.
struct Workers {
  int zygote = 0;
  int next_fork = 0;

  /// The daemon must be idle, and must have compiled with no other toolchain.
  static Workers of(const Daemon& daemon);
};

/// Freezes the process that will run the daemon's next compile, so that a test decides how long
/// that compile lasts. A source with includes needs `--header-cache-size=0` or one job: a free job
/// precompiles the includes beside the compile, and either could get the frozen process.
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
  int fork_;
  std::uint64_t compiles_before_;
};

}  // namespace kiln::test
