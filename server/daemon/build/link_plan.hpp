#pragma once

#include "server/daemon/build/plan.hpp"

namespace kiln::server {

/// Links the inputs of `job` in one task. The artifact also has the log, the notes and the failed
/// look-ups of the first input, which is the request's own source.
Compiled link_job(const Job& job, const Toolchain& toolchain, const RunTask& run);

}  // namespace kiln::server
