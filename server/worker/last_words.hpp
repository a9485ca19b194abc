#pragma once

#include <cstddef>

/// NVRTC dies of a signal when it runs out of stack or memory. A fork turns those deaths into exit
/// statuses, so that the daemon can name the limit.
namespace kiln::server {

/// Fixed, so that what compiles does not depend on the `ulimit` of whoever started the daemon.
inline constexpr std::size_t stack_bytes = std::size_t{8} << 20U;

inline constexpr int out_of_stack_status = 20;
inline constexpr int out_of_memory_status = 21;

/// Call it from near the top of the stack.
void prepare_last_words();

}  // namespace kiln::server
