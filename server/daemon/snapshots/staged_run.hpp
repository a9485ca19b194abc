#pragma once

#include <optional>
#include <stop_token>

#include "server/daemon/snapshots/script.hpp"
#include "server/daemon/snapshots/snapshot_store.hpp"
#include "server/daemon/workers/worker_pool.hpp"

namespace kiln::server {

/// The time that a job has left.
struct TimeLeft {
  Clock::duration to_compile{};
  Clock::duration to_wait{};  ///< For snapshots that other compiles are making.
};

struct TaskResult {
  orders::ReportT report;
  bool was_warm = false;  ///< A snapshot spared it some of its source.
};

/// Runs a script in a new worker, with no pause. Throws what StagedTask::execute does.
TaskResult run_whole(WorkerPool::StagedTask& staged, const Script& script, bool keeps_unrolling,
                     const std::stop_token& stop, TimeLeft& time);

/// Runs a script from the best snapshot that there is, and leaves snapshots for later tasks.
/// Nothing if a worker declines. Throws what else StagedTask::execute does.
std::optional<TaskResult> run_in_stages(SnapshotStore& store, WorkerPool::StagedTask& staged,
                                        const Script& script, const std::stop_token& stop,
                                        TimeLeft& time);

}  // namespace kiln::server
