#pragma once

#include "base/descriptor.hpp"
#include "server/worker/tools/nvrtc.hpp"

namespace kiln::server {

/// The life of one worker: waits for an order on `line`, confines itself, compiles and reports.
/// Never call `exit` after it: NVRTC's handlers belong to the fork server.
void serve_orders(const Nvrtc& nvrtc, Descriptor line);

}  // namespace kiln::server
