#pragma once

#include "server/worker/pause/stages.hpp"
#include "server/worker/tools/nvrtc.hpp"

namespace kiln::server {

/// Makes a program's own call of NVRTC.
orders::ReportT serve_call(const Nvrtc& nvrtc, Stages& stages);

}  // namespace kiln::server
