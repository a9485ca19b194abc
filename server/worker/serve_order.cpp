#include "server/worker/serve_order.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "proto/values/compiler_log.hpp"
#include "server/worker/nvrtc_run.hpp"
#include "server/worker/passes.hpp"
#include "server/worker/sandbox/confine.hpp"
#include "server/worker/sandbox/fatal_signals.hpp"
#include "server/worker/sandbox/system_calls.hpp"
#include "server/worker/serve_call.hpp"
#include "server/worker/tools/nvcc.hpp"

namespace kiln::server {
namespace {

// nvcc's programs are confined further as they are started.
void confine(const orders::OrderT& order) {
  if (order.nvcc && ::chdir(order.folder.c_str()) != 0)
    throw system_error(concat("Cannot enter ", order.folder));
  cap_memory(order.memory_limit);
  if (order.nvcc) return;
  confine_to(access_for(order));
  catch_fatal_signals();
  limit_system_calls(order.stage == orders::Stage::part ? Starts::forks : Starts::nothing);
}

orders::ReportT carry_out(const Nvrtc& nvrtc, Stages& stages) {
  const orders::OrderT& order = stages.order();
  confine(order);
  if (!order.call.empty()) return serve_call(nvrtc, stages);

  FileWatch watch(order, stages.files());
  orders::ReportT report;
  report.outputs = std::make_unique<orders::OutputsT>();
  NvrtcRun run(nvrtc, stages, watch);
  std::vector<std::string> commands =
      order.nvcc ? compile_with_nvcc(order, watch, report) : run.compile(report);
  for (std::string& command : commands) command = watch.with_real_names(std::move(command));
  report.outputs->log = watch.with_real_names(std::move(report.outputs->log));
  report.lookups = std::make_unique<orders::LookupsT>(watch.lookups());
  Dialect* dialect = run.dialect();
  if (dialect != nullptr) {
    report.stop = dialect->stop_among_warnings(*report.outputs, [&](std::string_view line) {
      return proto::tidy_log(watch.with_tree_names(std::string(line)));
    });
    dialect->add_lookups(*report.lookups);
  }
  // Only now is the log rid of the warnings that the dialect has turned on for itself.
  report.needs_unrolling = run.unrolling().may_show_in(report.outputs->log);
  if (!order.passes->inspect || report.out_of_memory) return report;

  explain_log(*report.outputs, watch);
  finish_code(order, watch, commands, report);
  if (dialect != nullptr && !report.outputs->succeeded)
    look_into_failure(order, watch, *dialect, report);
  abridge(report.outputs->log);
  return report;
}

}  // namespace

void serve_orders(const Nvrtc& nvrtc, Descriptor line) {
  Stages stages(nvrtc, std::move(line));
  stages.answer(report_of([&] {
    stages.await_order();
    return carry_out(nvrtc, stages);
  }));
}

}  // namespace kiln::server
