#pragma once

#include <cstdint>
#include <vector>

namespace kiln::server {

/// The sorted FNV-1a hashes of every identifier that this process's paused compile has read or
/// pasted together, and of some that it has not. Empty if that is unknown.
std::vector<std::uint64_t> identifiers_met(int nvrtc_version);

}  // namespace kiln::server
