#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/worker/channel.hpp"
#include "server/daemon/toolchain/memo.hpp"
#include "server/daemon/toolchain/toolkit_search.hpp"
#include "server/daemon/toolchain/worker_program.hpp"

namespace kiln::server {

/// What a toolkit's NVRTC and nvJitLink say of themselves. Loading them is slow, so their answer is
/// kept from one daemon to the next.
class CompilerFacts {
 public:
  /// Starts a worker that asks them, unless the file `memo` has the answer.
  CompilerFacts(const Toolkit& toolkit, std::string memo);

  /// Of the libraries, from before they were asked.
  [[nodiscard]] const FileVersions& versions() const { return versions_; }

  /// Waits for the worker. Throws Error, with `unsupported_target` if NVRTC is at fault.
  orders::CompilerT take();

 private:
  std::vector<std::string> files_;
  std::string memo_;
  FileVersions versions_;
  std::string answer_;
  std::optional<WorkerProgram> worker_;
};

}  // namespace kiln::server
