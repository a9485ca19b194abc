#pragma once

#include "server/adapt/adapt.hpp"

namespace kiln::server {

/// NVRTC refuses host code. If `log` points at some, this is the job with it blanked, line for
/// line. A function that device code could name keeps its declaration, so that a call to it is an
/// error and never a call to another. What still fails goes in a later round, if device code cannot
/// need it.
std::optional<Adapted> ignore_host_code(const Job& job, std::string_view log);

}  // namespace kiln::server
