#pragma once

#include "server/adapt/adapt.hpp"

namespace kiln::server {

/// NVRTC refuses host code. If `log` points at some, this is the job with all of it blanked that
/// device code cannot need, line for line. A function that device code could name keeps its
/// declaration, so that a call to it is an error and never a call to another.
std::optional<Adapted> ignore_host_code(const Job& job, std::string_view log);

/// The same, when other help may have mended every error but the refusals.
std::optional<Adapted> ignore_refused_code(const Job& job, std::string_view log);

/// The last resort, for declarations that do not compile and whose names device code spells. Each
/// is left in a form that is an error to use, so the job compiles only if none was really needed.
std::optional<Adapted> disable_host_code(const Job& job, std::string_view log);

}  // namespace kiln::server
