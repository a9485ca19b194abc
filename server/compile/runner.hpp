#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <stop_token>

#include "server/compile/header_store.hpp"
#include "server/compile/idle_timer.hpp"
#include "server/compile/limits.hpp"
#include "server/compile/memory_budget.hpp"
#include "server/target/toolchain.hpp"
#include "server/task.hpp"
#include "server/work_queue.hpp"
#include "server/worker/orders_generated.h"

namespace kiln::server {

/// Runs tasks on workers, and keeps their headers precompiled.
class Runner {
 public:
  /// What a job has used of its time limit, and of the further time that its headers may take.
  struct Spent {
    proto::Clock::duration compiling{};
    proto::Clock::duration precompiling{};
  };

  /// The tasks of one job, which share its time limit.
  class Series {
   public:
    /// Precompiled headers are shared only among the tasks of one `user`.
    Series(Runner& runner, ToolchainPtr toolchain, uid_t user, std::stop_token stop)
        : runner_(runner),
          busy_(runner.idle_),
          toolchain_(std::move(toolchain)),
          user_(user),
          stop_(std::move(stop)) {}

    /// Blocks. What the compiler rejects comes back as outputs that did not succeed. A crash or a
    /// limit says nothing lasting about the source, and throws Error. Also throws Cancelled and
    /// ToolchainChanged.
    orders::ReportT operator()(const Task& task);

   private:
    Runner& runner_;
    IdleTimer::Busy busy_;
    ToolchainPtr toolchain_;
    uid_t user_;
    std::stop_token stop_;
    Spent spent_;
  };

  Runner(unsigned jobs, const CompileLimits& limits, const WarmLimits& warm);
  ~Runner();

  /// The threads on which tasks must be run; one for each compile that may run at once.
  WorkQueue& slots() { return slots_; }

  /// Starts the worker of `toolchain` ahead of its first task.
  void prepare(const ToolchainPtr& toolchain);

  [[nodiscard]] std::uint64_t header_bytes() const { return headers_.bytes(); }

  /// The zygotes that died, and the compiles that crashed or were killed at a limit.
  [[nodiscard]] std::uint64_t lost_workers() const { return lost_workers_; }

 private:
  class Worker;
  class Run;

  std::shared_ptr<Worker> worker_for(const ToolchainPtr& toolchain);
  void forget(const std::shared_ptr<Worker>& worker);
  void release_memory();

  CompileLimits limits_;
  MemoryBudget memory_;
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
