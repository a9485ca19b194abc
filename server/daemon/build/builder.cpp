#include "server/daemon/build/builder.hpp"

#include <malloc.h>

#include "server/daemon/build/call_plan.hpp"
#include "server/daemon/build/link_plan.hpp"
#include "server/daemon/process/log.hpp"
#include "server/daemon/snapshots/warm_compile.hpp"

namespace kiln::server {

Builder::Builder(unsigned jobs, const CompileLimits& limits, const SnapshotLimits& snapshots,
                 Toolchains& toolchains, std::string memo_folder)
    : toolchains_(toolchains),
      host_(std::move(memo_folder)),
      snapshots_(snapshots.bytes),
      workers_(jobs, limits, snapshots.idle, [this] { snapshots_.clear(); }) {}

void Builder::prepare() {
  proto::SourceFolder::sweep();
  const auto state = toolchains_.state();
  if (state->usable.empty()) return;
  const ToolchainPtr& toolchain = state->usable.front();
  try {
    workers_.prepare(toolchain);
    host_.prepare(*toolchain);
  } catch (const ToolchainChanged&) {
    toolchains_.replace(*toolchain);
  }
  ::malloc_trim(0);  // The threads that walked the toolkits have ended, and left their heaps.
}

Compiled Builder::build(const Job& job, const ToolchainPtr& toolchain, uid_t user,
                        const std::stop_token& stop) try {
  ++compiles_;
  const IdleTimer::Busy busy = workers_.keep_busy();
  TimeLeft time{.to_compile = workers_.limits().time, .to_wait = workers_.limits().time / 4};
  bool was_warm = false;
  const RunTask run = [&](const Task& task) {
    return workers_.run(task, toolchain, stop, [&](WorkerPool::StagedTask& staged) {
      TimeLeft left = time;  // A compile that must start again is not charged for this try.
      if (task.link) {
        Worker worker = staged.new_worker();
        return staged.execute(worker, staged.order(), stop, left.to_compile);
      }
      TaskResult result = compile_warm(snapshots_, staged, user, stop, left);
      time = left;
      was_warm = result.was_warm;
      return std::move(result.report);
    });
  };
  if (job.switches.is_link) return link_job(job, *toolchain, run);
  Compiled compiled =
      job.call ? compile_call(job, *toolchain, run) : compile_job(job, *toolchain, host_, run);
  compiled.was_warm = was_warm;
  if (was_warm) ++warm_compiles_;
  return compiled;
} catch (const ToolchainChanged&) {
  toolchains_.replace(*toolchain);
  throw;
} catch (const Cancelled&) {
  log::info("Cancelled ", describe(job), ": nobody waits for it");
  throw;
} catch (const Error& error) {
  log::warn(describe(job), ": ", error.what());
  throw;
}

void Builder::add_to(Stats& stats) {
  stats.jobs = slots().capacity();
  stats.queued = slots().waiting();
  stats.compiles = compiles_;
  stats.warm_compiles = warm_compiles_;
  stats.header_cache_bytes = snapshots_.bytes();
  stats.worker_restarts = workers_.lost_workers();
}

}  // namespace kiln::server
