#pragma once

#include "proto/wire/artifact.hpp"
#include "proto/worker/orders_generated.h"
#include "server/daemon/resolve/job.hpp"
#include "server/daemon/toolchain/toolchain.hpp"

namespace kiln::server {

/// Turns one task's report into the artifact for `job`, all but its key and what it depends on.
proto::Artifact make_artifact(const Job& job, const Toolchain& toolchain,
                              const orders::ReportT& report);

}  // namespace kiln::server
