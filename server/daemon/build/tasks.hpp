#pragma once

#include "server/daemon/resolve/job.hpp"
#include "server/daemon/workers/task.hpp"

/// The task that has each compiler build a job.
namespace kiln::server {

/// A strict job gets no dialect.
Task task_for_nvrtc(const Job& job);

Task task_for_nvcc(const Job& job, orders::NvccT nvcc);

}  // namespace kiln::server
