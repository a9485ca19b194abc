#pragma once

#include <string_view>

#include "server/worker/image/inspect.hpp"

namespace kiln::server {

/// Every kernel and every global or constant variable that `ptx` defines, libraries' too, by symbol
/// alone: `name`, `registers` and `local_bytes` are left unset. Throws Error on malformed input.
Inventory read_ptx(std::string_view ptx);

}  // namespace kiln::server
