#pragma once

#include <map>
#include <string>

#include "client/cli/commands.hpp"

namespace kiln::cli {

/// The variables that bring a program's NVRTC calls to the daemon, with what this process has in
/// them already. Throws Error if the installation lacks a library for that.
std::map<std::string, std::string> variables_for_run(const Invocation& invocation);

}  // namespace kiln::cli
