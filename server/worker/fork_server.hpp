#pragma once

#include "server/worker/tools/nvrtc.hpp"

namespace kiln::server {

/// Forks on request until the daemon closes `control`. channel.hpp has the protocol.
void run_fork_server(const Nvrtc& nvrtc, int control);

}  // namespace kiln::server
