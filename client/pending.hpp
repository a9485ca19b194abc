#pragma once

#include <kiln/pending.hpp>

#include "client/compilation.hpp"

namespace kiln::client {

/// Sends `request` for the current device. `load` makes the kernel, with that context current, and
/// must keep `address` and `resources` alive.
Pending start(const Address& address, const Resources& resources, const Request& request,
              std::function<Kernel(const Artifact&, const cuda::Context&)> load);

}  // namespace kiln::client
