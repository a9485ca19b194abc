#include "server/daemon/build/outcome.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/values/compiler_log.hpp"
#include "proto/values/diagnostics.hpp"
#include "server/daemon/build/advice.hpp"

namespace kiln::server {
namespace {

// Leaves the kernels that were asked for, in that order and under those names.
std::optional<proto::Failure> select_kernels(const Job& job, const orders::ReportT& report,
                                             std::vector<KernelInfo>& kernels) {
  const std::vector<std::string>& symbols = report.outputs->symbols;
  if (job.kernels.empty()) {
    if (!kernels.empty() || job.switches.emit != proto::Emit::code) return std::nullopt;
    return proto::Failure{ErrorCode::compile_failed, explain_no_kernel(job, report.declared)};
  }

  std::vector<KernelInfo> selected;
  for (const std::string& expression : job.kernels) {
    const std::string symbol = selected.size() < symbols.size() ? symbols[selected.size()] : "";
    const auto found = std::ranges::find(kernels, symbol, &KernelInfo::symbol);
    if (found == kernels.end()) {
      return proto::Failure{
          ErrorCode::compile_failed,
          concat("'", expression, "' in ", job.sources.main, " is not a __global__ function.")};
    }
    selected.push_back(*found);
    selected.back().name = expression;
  }
  kernels = std::move(selected);
  return std::nullopt;
}

proto::Failure rejection(const Job& job, std::span<const std::string> reasons) {
  std::string message = concat(job.sources.main, " does not compile for ", job.target.name(), ":");
  for (const std::string& reason : reasons) message += '\n' + reason;
  return {ErrorCode::compile_failed, message};
}

// cooperative_groups compiles a grid sync for any target, and it then fails or hangs as it runs.
std::optional<proto::Failure> require_grid_sync(const Job& job,
                                                std::span<const KernelInfo> kernels) {
  const proto::Feature& feature = proto::feature_named("grid_sync");
  const auto syncing = std::ranges::find_if(kernels, &KernelInfo::cooperative);
  if (job.features.has(feature) || syncing == kernels.end()) return std::nullopt;
  return rejection(
      job, std::vector{explain_missing_feature("The kernel " + syncing->name, feature, job)});
}

bool lacks_the_runtime(std::string_view log) {
  return std::ranges::any_of(proto::errors_in(log), [](const proto::Diagnostic& error) {
    const auto says = [&](std::string_view words) {
      return error.text.find(words) != std::string::npos;
    };
    return says("requires separate compilation mode") || says("device-side kernel launch") ||
           says("Unresolved extern function '__cudaCDP");
  });
}

}  // namespace

proto::Artifact make_artifact(const Job& job, const Toolchain& toolchain,
                              const orders::ReportT& report) {
  proto::Artifact artifact =
      report.facts.empty() ? proto::Artifact() : proto::decode_artifact(report.facts);
  const orders::OutputsT& outputs = *report.outputs;
  artifact.code = outputs.cubin.empty() ? outputs.ptx : outputs.cubin;
  if (job.switches.emit == proto::Emit::ltoir) artifact.code = outputs.ltoir;
  artifact.log = proto::tidy_log(outputs.log);

  artifact.failure = outputs.succeeded
                         ? select_kernels(job, report, artifact.kernels)
                         : rejection(job, advice_for(artifact.log, job, report.declared));
  artifact.needs_link = !outputs.succeeded && job.switches.emit == proto::Emit::code &&
                        lacks_the_runtime(artifact.log);
  finish_artifact(job, toolchain, artifact);
  return artifact;
}

void finish_artifact(const Job& job, const Toolchain& toolchain, proto::Artifact& artifact) {
  artifact.target = job.target.name();
  artifact.toolchain = toolchain.name();
  artifact.features = job.features.names();
  if (!artifact.failure) artifact.failure = require_grid_sync(job, artifact.kernels);
  if (artifact.failure) {
    artifact.code.clear();
    artifact.kernels.clear();
    artifact.variables.clear();
  }
}

}  // namespace kiln::server
