#pragma once

#include <span>
#include <string>
#include <vector>

namespace kiln::server {

/// What `--Wreorder` becomes, since only the latest NVRTCs take that. No other flag becomes this.
inline constexpr std::string_view reorder_warning = "-Xcudafe=--diag_warn=out_of_order_ctor_init";

/// Checks `defines` (`NAME` or `NAME=VALUE`) and compiler `flags` against the allow-list, and gives
/// them as NVRTC options in one spelling. Some of NVRTC's and ptxas's options read or write files,
/// so whatever is not listed throws Error.
std::vector<std::string> allowed_options(std::span<const std::string> defines,
                                         std::span<const std::string> flags);

}  // namespace kiln::server
