#pragma once

#include "server/worker/tools/nvrtc.hpp"

namespace kiln::server {

/// Readies `nvrtc` for forking, and checks that FileWatch sees this NVRTC's look-ups.
/// Throws Error if not: a header that went unseen could be served stale.
void warm_up(const Nvrtc& nvrtc);

/// Forks on request until the daemon closes `control`. channel.hpp has the protocol.
void run_fork_server(const Nvrtc& nvrtc, int control);

}  // namespace kiln::server
