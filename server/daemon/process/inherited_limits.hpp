#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

/// A daemon that a client starts serves all of the user's processes. So it must not impose on them
/// what a launcher or a shell gave to the one process that happened to start it.
namespace kiln::server {

/// Sheds all that a process can: its cores, its GPUs, its scheduling policy and its soft limits.
void shed_inherited_limits();

/// Whether a daemon that `process` started would be better off. The hard limits that can fail a
/// compile decide. Only if those are equal do the other limits and the priority count.
bool is_less_limited(pid_t process);

/// A sentence for an error, if this process has limits too low for a compile of `memory` bytes.
std::string note_on_low_limits(std::uint64_t memory);

}  // namespace kiln::server
