#pragma once

namespace kiln::server {

/// From now on this process has only the system calls that a compile needs; the others fail with
/// EPERM. That covers what Landlock does not: UDP and Unix sockets, signals, new processes, and the
/// modes, owners and times of files. Does nothing without seccomp, and throws Error if that fails.
void limit_system_calls();

}  // namespace kiln::server
