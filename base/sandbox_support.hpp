#pragma once

/// What this kernel offers for confining a process.
namespace kiln {

/// 0 if it has no Landlock.
int landlock_version();

bool has_seccomp();

inline bool can_confine() {
  return landlock_version() > 0 && has_seccomp();
}

}  // namespace kiln
