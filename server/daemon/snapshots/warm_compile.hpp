#pragma once

#include <sys/types.h>

#include "server/daemon/snapshots/staged_run.hpp"

namespace kiln::server {

/// Runs a task, from a snapshot if it can. The report is what it would be with none. A snapshot
/// serves only the tasks of the `user` for whom it was made. Throws what StagedTask::execute does,
/// but for Declined and ForkLost.
TaskResult compile_warm(SnapshotStore& store, WorkerPool::StagedTask& staged, uid_t user,
                        const std::stop_token& stop, TimeLeft& time);

}  // namespace kiln::server
