#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace kiln::server {

/// The version of Landlock that this kernel offers; 0 if none.
int landlock_version();

bool has_seccomp();

/// Whether a compile gets both Landlock and its filter of system calls.
inline bool can_confine() {
  return landlock_version() > 0 && has_seccomp();
}

/// From now on this process can read `readable`, files or folders, and can write, run and connect
/// to nothing, as far as this kernel's Landlock reaches. Throws Error if Landlock is there and
/// fails.
void confine_to(std::span<const std::string> readable);

/// Makes allocations and scratch files fail well above `limit`. The daemon watches the memory in
/// use and stops a compile at `limit` itself; this catches one that grows between two of its looks.
void cap_memory(std::uint64_t limit);

}  // namespace kiln::server
