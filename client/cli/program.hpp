#pragma once

#include <string>
#include <vector>

/// Running the user's program, so that whoever started `kiln` sees no difference.
namespace kiln::cli {

/// Returns only if the program cannot be run, with the status that a shell would give.
int become(const std::vector<std::string>& command);

/// Passes signals on to it, and gives its wait(2) status. Those signals then stay blocked.
int run_as_child(const std::vector<std::string>& command);

/// Dies of the signal in a wait(2) status, or gives its exit status.
int end_as(int status);

}  // namespace kiln::cli
