#pragma once

#include <cstdint>
#include <vector>

namespace kiln::server {

/// The sorted FNV-1a hashes of every identifier that the compiler read or pasted together while it
/// made the precompiled header in `file`, and of some that it did not. Empty if that is unknown.
std::vector<std::uint64_t> identifiers_in_pch(int file, int nvrtc_version);

}  // namespace kiln::server
