#pragma once

#include <string>
#include <string_view>

namespace kiln::proto {

/// NVRTC's log as editors read it: valid UTF-8, positions as `file:line:`, and none of the
/// boilerplate that depends on how the compile was run.
std::string tidy_log(std::string_view log);

}  // namespace kiln::proto
