#pragma once

#include <cstdint>

namespace kiln::server {

enum class Starts : std::uint8_t { nothing, forks, children, programs };

/// From now on this process has only the system calls that a compile needs; the others fail with
/// EPERM. That covers what Landlock does not: UDP and Unix sockets, signals, and the
/// modes, owners and times of files. The programs that it starts, if it may, cannot leave its
/// process group. Does nothing without seccomp, and throws Error if that fails.
void limit_system_calls(Starts starts);

/// Takes back what Starts::forks allows: to make a sibling of this process.
void forbid_forks();

}  // namespace kiln::server
