#pragma once

#include "proto/wire/artifact.hpp"
#include "proto/worker/orders_generated.h"
#include "server/daemon/resolve/job.hpp"
#include "server/daemon/toolchain/toolchain.hpp"

namespace kiln::server {

/// Turns one task's report into the artifact for `job`, all but its key and what it depends on.
proto::Artifact make_artifact(const Job& job, const Toolchain& toolchain,
                              const orders::ReportT& report);

/// Adds what the job says of an artifact whose code and kernels are settled, and fails one that
/// could not run. A failed artifact keeps no code.
void finish_artifact(const Job& job, const Toolchain& toolchain, proto::Artifact& artifact);

}  // namespace kiln::server
