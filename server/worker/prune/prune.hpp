#pragma once

#include <span>
#include <string>

#include "server/worker/image/names.hpp"

namespace kiln::server {

/// Drops the library variables that nothing refers to from `ptx`, and from the `cubin` made of it,
/// which may be empty. The `wanted` symbols stay. No instruction changes, and a cubin that holds
/// anything unfamiliar is left as it is. Throws Error on malformed input. It is not for code
/// with debug information, since a debugger may ask for any variable.
void prune(std::string& cubin, std::string& ptx, std::span<const std::string> wanted = {},
           const IsUsersWord& is_users = {});

/// The same for a cubin that was linked from machine code, in which every use is a relocation.
void prune_linked(std::string& cubin, const IsUsersWord& is_users = {});

}  // namespace kiln::server
