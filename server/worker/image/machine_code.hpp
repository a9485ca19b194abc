#pragma once

#include <set>
#include <string>
#include <string_view>

namespace kiln::server {

/// The compute capability that a cubin is for: 90 for sm_90a. Throws Error on malformed input.
int capability_of(std::string_view cubin);

/// The newest CUDA that made one of its functions: 13000 for 13.0. Throws Error on malformed input.
int cuda_version_of(std::string_view cubin);

/// Whether the next function knows the instructions of that capability.
bool can_read_machine_code(int capability);

/// The symbols of the functions in a linked cubin that can reach a grid sync. It is for code that
/// has no PTX, and asks of the instructions what ptx.cpp asks of that. Throws Error on malformed
/// input.
std::set<std::string> functions_that_sync_the_grid(std::string_view cubin);

}  // namespace kiln::server
