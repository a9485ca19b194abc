#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.hpp"

namespace kiln::server {

/// A kiln-worker process, as the daemon sees it.
class WorkerProgram {
 public:
  /// Starts the kiln-worker that lies beside this program. `input` becomes its standard input.
  explicit WorkerProgram(std::vector<std::string> arguments, int input = -1);

  /// What it says first. Throws Error if it dies or stalls instead.
  std::string answer();

 private:
  Descriptor output_;
  std::optional<Process> process_;
};

}  // namespace kiln::server
