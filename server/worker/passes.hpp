#pragma once

#include <functional>
#include <string>
#include <vector>

#include "proto/wire/artifact.hpp"
#include "server/worker/dialect/dialect.hpp"
#include "server/worker/sandbox/file_watch.hpp"

/// What the worker makes of a compiler's outputs. These parse what comes of a user's source, so
/// they run confined and within the compile's limits.
namespace kiln::server {

/// What `task` gives, or else a report of what it throws.
orders::ReportT report_of(const std::function<orders::ReportT()>& task);

/// Cuts the middle out of a long log, since the daemon reads and caches it. Errors can come after
/// any number of warnings.
void abridge(std::string& log);

/// `commands` is how the tool was run.
std::vector<proto::DumpFile> dump_files_of(const std::vector<std::string>& commands,
                                           const orders::OutputsT& outputs, bool wants_ptx);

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
