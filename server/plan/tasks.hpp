#pragma once

#include "server/job.hpp"
#include "server/task.hpp"

/// The task that has each compiler build a job.
namespace kiln::server {

/// A strict job gets no dialect.
Task task_for_nvrtc(const Job& job);

Task task_for_nvcc(const Job& job, orders::NvccT nvcc);

}  // namespace kiln::server
