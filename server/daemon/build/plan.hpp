#pragma once

#include <functional>

#include "server/daemon/resolve/job.hpp"
#include "server/daemon/toolchain/host.hpp"
#include "server/daemon/workers/task.hpp"

namespace kiln::server {

/// How long a compile's result stays true.
enum class Keep : std::uint8_t {
  never,   ///< The source reads the clock.
  memory,  ///< A compile error: cheap to lose, and not worth a place on disk.
  disk,
};

struct Compiled {
  proto::Artifact artifact;  ///< All but its key.
  Keep keep = Keep::never;
  bool was_warm = false;  ///< A snapshot spared its last task some of its source.
};

using RunTask = std::function<orders::ReportT(const Task&)>;

/// Chooses the compiler for `job`, and runs the tasks that it takes. NVRTC gets device code that it
/// reads as nvcc would. All else goes to nvcc, once, or is refused if that may not be used.
Compiled compile_job(const Job& job, const Toolchain& toolchain, Host& host, const RunTask& run);

}  // namespace kiln::server
