#pragma once

#include <span>
#include <string>
#include <vector>

namespace kiln::server {

/// Checks `defines` (`NAME` or `NAME=VALUE`) and compiler `flags` against the allow-list, and gives
/// them as NVRTC options in one spelling. Some of NVRTC's and ptxas's options read or write files,
/// so whatever is not listed throws Error.
std::vector<std::string> allowed_options(std::span<const std::string> defines,
                                         std::span<const std::string> flags);

}  // namespace kiln::server
