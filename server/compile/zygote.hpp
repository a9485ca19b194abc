#pragma once

#include <mutex>
#include <optional>

#include "server/compile/fork.hpp"
#include "server/target/toolchain.hpp"
#include "server/worker/program.hpp"

namespace kiln::server {

/// A worker that has loaded one toolchain's NVRTC, and forks for each compile. It never sees a
/// request, so nothing passes from one compile to the next. Thread-safe.
class Zygote {
 public:
  /// Blocks until it is ready. Throws Error if it cannot start, ZygoteLost if it dies meanwhile,
  /// and ToolchainChanged if the library that it loaded is not the one that was identified.
  explicit Zygote(const Toolchain& toolchain);

  /// A fork that was made ahead of time, if there is one. Throws ZygoteLost.
  Fork take_fork();

 private:
  proto::Descriptor control_;
  std::optional<WorkerProgram> program_;
  std::mutex mutex_;
  std::optional<Fork> spare_;
};

}  // namespace kiln::server
