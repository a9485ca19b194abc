#pragma once

#include "server/daemon/resolve/job.hpp"
#include "server/daemon/toolchain/toolchain.hpp"
#include "server/daemon/workers/task.hpp"

/// The task that has each tool build a job.
namespace kiln::server {

/// A strict job gets no dialect.
Task task_for_nvrtc(const Job& job);

Task task_for_nvcc(const Job& job, orders::NvccT nvcc);

Task task_for_linker(const Job& job, const Toolchain& toolchain);

}  // namespace kiln::server
