#pragma once

namespace kiln::server {

/// The first process of a container inherits every orphan, and the kernel drops each signal that
/// it has no handler for. So as that process this forks, and returns only in the child, which is
/// an ordinary process with children of its own. The parent passes signals on, reaps orphans, and
/// exits as the child does. Call it before any thread starts. True if it forked.
bool leave_init_behind();

}  // namespace kiln::server
