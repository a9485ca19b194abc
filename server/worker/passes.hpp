#pragma once

#include <string>
#include <vector>

#include "server/worker/dialect/dialect.hpp"
#include "server/worker/sandbox/file_watch.hpp"

/// What the worker makes of a compiler's outputs. These parse what comes of a user's source, so
/// they run confined and within the compile's limits.
namespace kiln::server {

/// Gives the log the trees' names for the request's files, and plain names and places for ptxas's
/// messages.
void explain_log(orders::OutputsT& outputs, const FileWatch& watch);

/// Mends, prunes and inspects the code, or lists the kernels that the source declares if a wanted
/// one is not there. `commands` is how the compiler was run.
void finish_code(const orders::OrderT& order, const FileWatch& watch,
                 const std::vector<std::string>& commands, orders::ReportT& report);

/// After a failure of NVRTC's: says whether the dialect stopped it, or which names it lacks.
void look_into_failure(const orders::OrderT& order, const FileWatch& watch, const Dialect& dialect,
                       orders::ReportT& report);

}  // namespace kiln::server
