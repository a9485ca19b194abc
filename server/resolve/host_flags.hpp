#pragma once

#include <string>
#include <vector>

namespace kiln::server {

/// Takes out of `flags` those of nvcc's that concern the host or that NVRTC does without, and gives
/// them.
std::vector<std::string> take_host_flags(std::vector<std::string>& flags);

}  // namespace kiln::server
