#pragma once

#include "proto/wire/artifact.hpp"
#include "server/compile/header_store.hpp"
#include "server/job.hpp"
#include "server/target/toolchain.hpp"
#include "server/worker/orders_generated.h"

namespace kiln::server {

/// Turns a worker's report into the artifact for `job`, all but its key. With `header`, the result
/// is the same as if the compile had read those headers itself.
proto::Artifact make_artifact(const Job& job, const Toolchain& toolchain,
                              const orders::ReportT& report, const PrecompiledHeader* header);

}  // namespace kiln::server
