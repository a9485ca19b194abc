#pragma once

#include "server/worker/nvrtc.hpp"

namespace kiln::server {

/// The life of one fork: waits for an order on `line`, confines itself, compiles and reports.
/// Never call `exit` after it: NVRTC's handlers belong to the zygote.
void serve_order(const Nvrtc& nvrtc, int line);

}  // namespace kiln::server
