#pragma once

#include "base/descriptor.hpp"
#include "server/worker/tools/nvjitlink.hpp"

namespace kiln::server {

/// The life of one worker that links: waits for an order on `line`, confines itself, links and
/// reports.
void serve_link(const NvJitLink& linker, Descriptor line);

}  // namespace kiln::server
