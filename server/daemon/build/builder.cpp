#include "server/daemon/build/builder.hpp"

#include "server/daemon/build/call_plan.hpp"
#include "server/daemon/pch/pch_policy.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {

Builder::Builder(unsigned jobs, const CompileLimits& limits, const PchLimits& pch,
                 Toolchains& toolchains, std::string memo_folder)
    : toolchains_(toolchains),
      host_(std::move(memo_folder)),
      pch_store_(pch.bytes),
      workers_(jobs, limits, pch.idle, [this] { pch_store_.clear(); }) {}

void Builder::prepare() {
  proto::SourceFolder::sweep();
  const auto state = toolchains_.state();
  if (state->usable.empty()) return;
  workers_.prepare(state->usable.front());
  host_.prepare(*state->usable.front());
}

Compiled Builder::build(const Job& job, const ToolchainPtr& toolchain, uid_t user,
                        const std::stop_token& stop) try {
  ++compiles_;
  const IdleTimer::Busy busy = workers_.keep_busy();
  Spent spent;
  const RunTask run = [&](const Task& task) {
    return workers_.run(task, toolchain, stop,
                        [&](const auto& staged) { return compile(staged, user, stop, spent); });
  };
  Compiled compiled =
      job.call ? compile_call(job, *toolchain, run) : compile_job(job, *toolchain, host_, run);
  if (compiled.used_pch) ++compiles_with_pch_;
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

orders::ReportT Builder::compile(const std::shared_ptr<WorkerPool::StagedTask>& staged, uid_t user,
                                 const std::stop_token& stop, Spent& spent) {
  const auto policy = std::make_shared<PchPolicy>(pch_store_, workers_, staged, user);
  const auto limit = workers_.limits().time;
  try {
    // A source may be fine though its PCH takes too long, so that has a time limit of its own.
    const auto begun = Clock::now();
    const PchStore::Lookup pch = policy->obtain(stop, begun + limit / 4 - spent.precompiling);
    const auto start = Clock::now();
    spent.precompiling += start - begun;

    const Deadline deadline = start + limit - spent.compiling;
    orders::OrderT order = staged->order();
    order.expressions = staged->task().names;
    std::optional<orders::ReportT> report = policy->compile_with(pch, order, stop, deadline);
    if (!report) {
      report = staged->execute(staged->next_worker(), order, -1, stop, deadline);
      policy->note_compiled_without();
    }
    spent.compiling += Clock::now() - start;
    return std::move(*report);
  } catch (...) {
    policy->abandon();  // Whatever stopped this compile may lie in its headers.
    throw;
  }
}

void Builder::add_to(Stats& stats) {
  stats.jobs = slots().capacity();
  stats.queued = slots().waiting();
  stats.compiles = compiles_;
  stats.warm_compiles = compiles_with_pch_;
  stats.header_cache_bytes = pch_store_.bytes();
  stats.worker_restarts = workers_.lost_workers();
}

}  // namespace kiln::server
