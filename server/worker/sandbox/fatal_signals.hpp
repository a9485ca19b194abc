#pragma once

/// NVRTC dies of a signal when it runs out of stack or memory. A worker turns those deaths into
/// exit statuses, so that the daemon can name the limit.
namespace kiln::server {

/// Call it from near the top of the stack.
void catch_fatal_signals();

}  // namespace kiln::server
