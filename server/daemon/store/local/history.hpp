#pragma once

#include <string>

#include "server/daemon/store/local/disk_tier.hpp"

namespace kiln::server {

/// Records that `entry` has just been compiled under `key`. If the cache has known the same
/// kernels from a file of the same name, and for the same user, this says what has changed since.
std::string explain_recompile(DiskTier& disk, const Digest& key, const Entry& entry);

}  // namespace kiln::server
