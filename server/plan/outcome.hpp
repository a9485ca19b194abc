#pragma once

#include "proto/wire/artifact.hpp"
#include "server/job.hpp"
#include "server/target/toolchain.hpp"
#include "server/worker/orders_generated.h"

namespace kiln::server {

/// Turns one task's report into the artifact for `job`, all but its key and what it depends on.
proto::Artifact make_artifact(const Job& job, const Toolchain& toolchain,
                              const orders::ReportT& report);

}  // namespace kiln::server
