#pragma once

#include <span>
#include <string>
#include <vector>

namespace kiln::server {

/// What a task's `options`, which are in NVRTC's spelling, mean to the nvJitLink of that `version`.
std::vector<std::string> options_for_linker(std::span<const std::string> options, int version);

}  // namespace kiln::server
