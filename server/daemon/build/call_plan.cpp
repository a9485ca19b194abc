#include "server/daemon/build/call_plan.hpp"

#include <algorithm>

#include "server/daemon/key/call_key.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

// The program's own texts become entries, like any source's.
Task task_for_call(const Job& job) {
  proto::NvrtcCall call = *job.call;
  proto::SourceEntries::Map entries = job.sources.entries.map();
  const auto add = [&](std::string_view path, std::string& text) {
    entries[std::string(path)] = {.contents = std::make_shared<const proto::Contents>(
                                      std::exchange(text, {}), proto::Contents::Form::verbatim),
                                  .link = {}};
  };
  add(proto::call_source, call.source);
  for (std::size_t i = 0; i < call.headers.size(); ++i) add(proto::call_header(i), call.headers[i]);

  Task task{.sources = job.sources,
            .options = {},
            .names = job.kernels,
            .added_options = job.options,
            .call = std::make_shared<const proto::NvrtcCall>(std::move(call))};
  task.sources.entries = proto::SourceEntries(std::move(entries));
  task.sources.main = proto::call_source;
  task.sources.validate();
  return task;
}

}  // namespace

Compiled compile_call(const Job& job, const Toolchain& toolchain, const RunTask& run) {
  if (toolchain.toolkit.nvrtc.empty()) {
    throw Error(ErrorCode::not_found,
                concat("The daemon does not have the program's build of NVRTC ", toolchain.name(),
                       ". Name its toolkit with kilnd's --toolkit."));
  }
  const orders::ReportT report = run(task_for_call(job));
  Compiled compiled{.artifact = {}, .keep = Keep::disk};
  proto::Artifact& artifact = compiled.artifact;
  artifact.toolchain = toolchain.name();
  artifact.result = proto::decode_artifact(report.facts).result;
  if (!artifact.result) throw Error(ErrorCode::worker_crashed, "The worker gave no result.");

  std::set<std::string> missing;
  for (const std::string& path : report.lookups->sources) {
    proto::Resolution found =
        path.starts_with('$') ? proto::Resolution{.path = path} : job.sources.resolve(path);
    if (found.entry == nullptr && !found.path.empty()) missing.insert(std::move(found.path));
  }
  artifact.missing.assign(missing.begin(), missing.end());

  const proto::Locations::Set locations(report.lookups->locations.begin(),
                                        report.lookups->locations.end());
  artifact.result->locations.assign(locations.begin(), locations.end());
  std::string shown;
  for (const proto::Locations::Index location : locations) shown += concat(' ', location);
  log::debug("The result of ", describe(job), " depends on these locations:", shown);
  artifact.result->locations_digest = digest_of_locations(job, artifact.result->locations);
  return compiled;
}

}  // namespace kiln::server
