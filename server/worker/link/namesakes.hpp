#pragma once

#include <string>

#include "server/worker/image/inspect.hpp"

namespace kiln::server {

/// Several files can each have a `static` variable or kernel of one name, and the driver would give
/// the host any of them. This takes such names out of `seen`, and gives a warning for each. `all`
/// is what the linked code holds.
std::string hide_namesakes(Inventory& seen, const Inventory& all);

}  // namespace kiln::server
