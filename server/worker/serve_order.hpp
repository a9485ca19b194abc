#pragma once

#include "server/worker/tools/nvrtc.hpp"

namespace kiln::server {

/// The life of one worker: waits for an order on `line`, confines itself, compiles and reports.
/// Never call `exit` after it: NVRTC's handlers belong to the fork server.
void serve_order(const Nvrtc& nvrtc, int line);

}  // namespace kiln::server
