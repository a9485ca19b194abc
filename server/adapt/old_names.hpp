#pragma once

#include "server/adapt/adapt.hpp"

namespace kiln::server {

/// Old samples call `__lanemask_lt()` and its siblings, which CUDA does not have. If `log` shows
/// that `job` failed for want of them, this is the job with them. A source that defines its own is
/// never touched, since it does not fail that way.
std::optional<Adapted> supply_old_names(const Job& job, std::string_view log);

}  // namespace kiln::server
