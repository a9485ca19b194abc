#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <stop_token>

#include "proto/wire/artifact.hpp"
#include "server/compile/header_store.hpp"
#include "server/compile/idle_timer.hpp"
#include "server/compile/limits.hpp"
#include "server/job.hpp"
#include "server/target/toolchain.hpp"
#include "server/work_queue.hpp"
#include "server/worker/orders_generated.h"

namespace kiln::server {

/// How long a compile's result stays true.
enum class Keep : std::uint8_t {
  never,   ///< The source reads the clock.
  memory,  ///< A compile error: cheap to lose, and not worth a place on disk.
  disk,
};

struct Compiled {
  proto::Artifact artifact;
  Keep keep = Keep::never;
  bool warm = false;                              ///< It used a precompiled header.
  proto::Clock::duration time = {};               ///< What counts towards the time limit.
  std::shared_ptr<orders::HelpT> help = nullptr;  ///< What to try next, after a failure.
};

/// Runs jobs on workers, and keeps their headers precompiled.
class Compiler {
 public:
  Compiler(unsigned jobs, const CompileLimits& limits, const WarmLimits& warm);
  ~Compiler();

  /// The threads on which `compile` must be called; one for each compile that may run at once.
  WorkQueue& slots() { return slots_; }

  /// Starts the worker of `toolchain` ahead of its first job.
  void prepare(const ToolchainPtr& toolchain);

  /// Blocks. What the compiler rejects comes back as an artifact with a failure. A crash or a
  /// limit says nothing lasting about the source, and throws Error. Also throws Cancelled and
  /// ToolchainChanged. Precompiled headers are shared only among the jobs of one `user`.
  Compiled compile(const Job& job, const ToolchainPtr& toolchain, uid_t user,
                   const std::stop_token& stop);

  [[nodiscard]] std::uint64_t header_bytes() const { return headers_.bytes(); }

  /// The zygotes that died, and the compiles that crashed or were killed at a limit.
  [[nodiscard]] std::uint64_t lost_workers() const { return lost_workers_; }

 private:
  class Worker;
  class Run;

  Compiled compile_as_it_is(const Job& job, const ToolchainPtr& toolchain, uid_t user,
                            proto::Clock::duration spent, const std::stop_token& stop);
  std::shared_ptr<Worker> worker_for(const ToolchainPtr& toolchain);
  void forget(const std::shared_ptr<Worker>& worker);
  void release_memory();

  CompileLimits limits_;
  HeaderStore headers_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Worker>> workers_;
  std::uint64_t workers_started_ = 0;
  std::atomic<std::uint64_t> lost_workers_ = 0;
  std::stop_source closing_;
  IdleTimer idle_;
  WorkQueue slots_;  // Last, so that its tasks end before what they use.
};

}  // namespace kiln::server
