#pragma once

#include <sys/types.h>

/// A daemon that a client starts serves all of the user's processes. So it must not impose on them
/// what a launcher or a shell gave to the one process that happened to start it.
namespace kiln::server {

/// Sheds all that a process can: its cores, its GPUs, its scheduling policy and its soft limits.
void shed_inherited_limits();

/// Whether a daemon that `process` started would be better off, by its hard limits or its priority,
/// and worse off in none of them.
bool is_less_limited(pid_t process);

}  // namespace kiln::server
