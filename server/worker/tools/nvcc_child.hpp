#pragma once

#include <functional>
#include <string>

#include "server/worker/preload/preload.hpp"
#include "server/worker/tools/nvcc_steps.hpp"

namespace kiln::server {

struct Finished {
  int status = 0;      ///< As wait(2) gives it.
  std::string output;  ///< Its standard output and standard error.
};

/// Where a path really is; empty if the program may not see it.
using FindPath = std::function<std::string(preload::Use use, const std::string& path)>;

/// Runs `command`, whose first word is a path, with no shell and in this process's group. If it has
/// the preload library, `find` answers that. Throws Error if it cannot be started.
Finished run_child(const Words& command, const Words& environment, const FindPath& find = {});

/// Everything in a memory file.
std::string contents_of(int file);

}  // namespace kiln::server
