#pragma once

#include <functional>

#include "base/descriptor.hpp"

namespace kiln::server {

/// All that one worker does, given its line.
using WorkerLife = std::function<void(Descriptor)>;

/// Forks on request until the daemon closes `control`. channel.hpp has the protocol.
void run_fork_server(const WorkerLife& life, int control);

}  // namespace kiln::server
