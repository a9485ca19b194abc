#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "proto/worker/orders_generated.h"
#include "proto/worker/source_folder.hpp"
#include "server/daemon/queue/work_queue.hpp"
#include "server/daemon/toolchain/toolchain.hpp"
#include "server/daemon/workers/idle_timer.hpp"
#include "server/daemon/workers/limits.hpp"
#include "server/daemon/workers/memory_budget.hpp"
#include "server/daemon/workers/pack_cache.hpp"
#include "server/daemon/workers/task.hpp"
#include "server/daemon/workers/worker.hpp"

namespace kiln::server {

/// The compile slots, and a fork server for each toolchain. Thread-safe.
class WorkerPool {
  class Server;

 public:
  /// A task whose files are laid out, so that it can run any number of times on the workers of one
  /// fork server.
  class StagedTask {
   public:
    StagedTask(WorkerPool& pool, std::shared_ptr<Server> server, Task task);

    [[nodiscard]] const Task& task() const { return task_; }
    [[nodiscard]] const Toolchain& toolchain() const;

    /// What a worker needs to run the task, but for its name expressions.
    [[nodiscard]] const orders::OrderT& order() const { return order_; }

    /// No two fork servers of a daemon have the same number.
    [[nodiscard]] std::uint64_t server_number() const;

    /// Of all the task's files but the main one.
    [[nodiscard]] const Digest& headers_digest() const { return pack_->digest; }

    [[nodiscard]] bool has_idle_core() { return pool_.has_idle_core(); }

    /// These two start the fork server if need be.
    const orders::CompilerT& compiler();
    Worker new_worker();

    /// Blocks while `worker` carries out `order`, and takes that time from `time_left`. Throws what
    /// Worker::run does, and ToolchainChanged. A part's look-ups are for the caller to check.
    orders::ReportT execute(Worker& worker, const orders::OrderT& order,
                            const std::stop_token& stop, Clock::duration& time_left,
                            const std::function<void()>& meanwhile = {});

   private:
    IdleTimer::Busy busy_;
    WorkerPool& pool_;
    std::shared_ptr<Server> server_;
    Task task_;
    orders::OrderT order_;
    std::shared_ptr<const PackCache::Pack> pack_;
    std::optional<proto::SourceFolder> folder_;  // For nvcc.
  };

  using Compile = std::function<orders::ReportT(StagedTask&)>;

  /// After `idle_release` with no compile it ends the fork servers and calls `on_release`.
  WorkerPool(unsigned jobs, const CompileLimits& limits, std::chrono::milliseconds idle_release,
             std::function<void()> on_release);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  /// Stages `task` and gives it to `compile`. It does so again if the fork server is lost, or the
  /// compile had to make room in memory for older ones.
  orders::ReportT run(const Task& task, const ToolchainPtr& toolchain, const std::stop_token& stop,
                      const Compile& compile);

  /// Starts the fork server of `toolchain` ahead of its first task. Throws ToolchainChanged.
  void prepare(const ToolchainPtr& toolchain);

  /// The threads on which tasks must be run; one for each compile that may run at once.
  WorkQueue& slots() { return slots_; }

  /// Whether work that nobody waits for would have a core to itself. Hits count as taking one, if
  /// any has been noted since the last call.
  [[nodiscard]] bool has_idle_core();
  void note_hit() { has_had_a_hit_.store(true, std::memory_order_relaxed); }

  /// Nothing is released while the result lives.
  [[nodiscard]] IdleTimer::Busy keep_busy() { return IdleTimer::Busy(idle_); }

  [[nodiscard]] const CompileLimits& limits() const { return limits_; }

  /// The fork servers that died, and the workers that crashed or were killed at a limit.
  [[nodiscard]] std::uint64_t lost_workers() const { return lost_workers_; }

 private:
  std::shared_ptr<Server> server_for(const ToolchainPtr& toolchain, bool links);
  void release_memory();

  CompileLimits limits_;
  MemoryBudget memory_;
  std::function<void()> on_release_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Server>> servers_;
  std::uint64_t servers_started_ = 0;
  std::atomic<std::uint64_t> lost_workers_ = 0;
  std::atomic<bool> has_had_a_hit_ = false;
  PackCache packs_;
  IdleTimer idle_;
  WorkQueue slots_;  // Last, so that its tasks end before what they use.
};

}  // namespace kiln::server
