#pragma once

#include <sys/types.h>

#include <atomic>
#include <stop_token>

#include "server/daemon/build/plan.hpp"
#include "server/daemon/snapshots/snapshot_store.hpp"
#include "server/daemon/toolchain/toolchains.hpp"
#include "server/daemon/workers/worker_pool.hpp"

namespace kiln::server {

/// Compiles jobs: it runs the tasks of each job's plan on the workers, from snapshots. Thread-safe.
class Builder {
 public:
  /// `memo_folder`, unless empty, keeps the digests of nvcc's programs for the next daemon.
  Builder(unsigned jobs, const CompileLimits& limits, const SnapshotLimits& snapshots,
          Toolchains& toolchains, std::string memo_folder);

  /// Does ahead of the first job what that would otherwise wait for. Blocks.
  void prepare();

  /// Blocks, and must run in one of `slots`. A source that does not compile gives an artifact with
  /// a failure. A crash or a limit says nothing lasting about the source, and throws Error. Also
  /// throws Cancelled and ToolchainChanged.
  Compiled build(const Job& job, const ToolchainPtr& toolchain, uid_t user,
                 const std::stop_token& stop);

  WorkQueue& slots() { return workers_.slots(); }
  void note_hit() { workers_.note_hit(); }
  Host& host() { return host_; }

  /// Fills in the counters of compiles.
  void add_to(Stats& stats);

 private:
  Toolchains& toolchains_;
  Host host_;
  SnapshotStore snapshots_;
  std::atomic<std::uint64_t> compiles_ = 0;
  std::atomic<std::uint64_t> warm_compiles_ = 0;
  WorkerPool workers_;  // Last, so that its tasks end before what they use.
};

}  // namespace kiln::server
