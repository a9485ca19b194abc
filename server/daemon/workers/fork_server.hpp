#pragma once

#include <mutex>
#include <optional>

#include "server/daemon/toolchain/toolchain.hpp"
#include "server/daemon/toolchain/worker_program.hpp"
#include "server/daemon/workers/worker.hpp"

namespace kiln::server {

/// A worker that has loaded one toolchain's NVRTC or nvJitLink, and forks for each task. It never
/// sees a request, so nothing passes from one compile to the next. Thread-safe.
class ForkServer {
 public:
  /// Blocks until it is ready. Throws Error if it cannot start, ForkServerLost if it dies
  /// meanwhile, and ToolchainChanged if the library that it loaded is not the one that was
  /// identified.
  ForkServer(const Toolchain& toolchain, bool links);

  /// A worker that was made ahead of time, if there is one. Throws ForkServerLost.
  Worker take_worker();

  [[nodiscard]] const orders::CompilerT& compiler() const { return compiler_; }

 private:
  Worker::Control control_;
  orders::CompilerT compiler_;
  std::optional<WorkerProgram> program_;
  std::mutex mutex_;
  std::optional<Worker> spare_;
};

}  // namespace kiln::server
