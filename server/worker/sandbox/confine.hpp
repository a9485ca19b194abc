#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/worker/orders_generated.h"

namespace kiln::server {

/// The files and folders that a compile may use.
struct Access {
  std::vector<std::string> readable;
  std::vector<std::string> programs = {};  ///< Files that it can run.
  std::string scratch = {};  ///< A folder in which it can make, write and remove files.
};

/// The toolchain's headers, and for nvcc the order's folder.
Access access_for(const orders::OrderT& order);

/// From now on this process, and any that it starts, has `access` and can connect to nothing, as
/// far as this kernel's Landlock reaches. A further call can only take away. Throws Error if
/// Landlock is there and fails.
void confine_to(const Access& access);

/// Makes allocations and scratch files fail well above `limit`. The daemon watches the memory in
/// use and stops a compile at `limit` itself; this catches one that grows between two of its looks.
void cap_memory(std::uint64_t limit);

}  // namespace kiln::server
