#pragma once

#include <string_view>

#include "server/worker/image/inspect.hpp"

namespace kiln::server {

/// Every kernel and every global or constant variable in a cubin, libraries' too, by symbol alone:
/// Names, and the facts that only PTX holds, are left unset. Throws Error on malformed input.
Inventory read_cubin(std::string_view cubin);

}  // namespace kiln::server
