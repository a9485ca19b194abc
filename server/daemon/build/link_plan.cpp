#include "server/daemon/build/link_plan.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/values/compiler_log.hpp"
#include "server/daemon/build/outcome.hpp"
#include "server/daemon/build/tasks.hpp"

namespace kiln::server {
namespace {

// LTO adds a number to the second of two symbols that have internal linkage.
bool is_or_renames(std::string_view symbol, std::string_view original) {
  return symbol.substr(0, symbol.rfind('$')) == original || symbol == original;
}

// The source's compile has given the symbols of its own name expressions. Any other is a name.
bool is_meant_by(const std::string& expression, std::span<const KernelInfo> of_source,
                 const KernelInfo& kernel) {
  const auto known = std::ranges::find(of_source, expression, &KernelInfo::name);
  if (known != of_source.end()) return is_or_renames(kernel.symbol, known->symbol);
  const std::string name = without_spaces(expression);
  return kernel.symbol == name ||
         without_spaces(kernel.name) == name.substr(name.starts_with("::") ? 2 : 0);
}

// Leaves the kernels that were asked for, in that order and under those names. Gives what is wrong.
std::string choose_kernels(const Job& job, std::span<const KernelInfo> of_source,
                           std::vector<KernelInfo>& kernels) {
  if (job.kernels.empty()) {
    return kernels.empty() ? "No input has a kernel. A template needs a name expression, such as "
                             "--kernel 'scale<float>'."
                           : "";
  }
  std::vector<std::string> names;
  names.reserve(kernels.size());
  for (const KernelInfo& kernel : kernels) names.push_back(kernel.name);

  std::vector<KernelInfo> chosen;
  for (const std::string& expression : job.kernels) {
    const auto is_meant = std::bind_front(is_meant_by, expression, of_source);
    const auto count = std::ranges::count_if(kernels, is_meant);
    if (count == 0) {
      return concat("No input has a kernel named '", expression, "'.",
                    did_you_mean(expression, names));
    }
    if (count > 1) return concat("The inputs have ", count, " kernels named '", expression, "'.");
    chosen.emplace_back(*std::ranges::find_if(kernels, is_meant)).name = expression;
  }
  kernels = std::move(chosen);
  return {};
}

}  // namespace

Compiled link_job(const Job& job, const Toolchain& toolchain, const RunTask& run) {
  const LinkInput& first = job.inputs.front();
  proto::Artifact source =
      first.is_artifact ? proto::decode_artifact(*first.bytes) : proto::Artifact();
  proto::Artifact artifact;
  std::string fault = toolchain.linker_problem;
  if (fault.empty()) {
    const orders::ReportT report = run(task_for_linker(job, toolchain));
    const orders::OutputsT& outputs = *report.outputs;
    artifact = proto::decode_artifact(report.facts);
    artifact.code = outputs.cubin.empty() ? outputs.ptx : outputs.cubin;
    (outputs.succeeded ? artifact.log : fault) = proto::tidy_log(outputs.log);
    if (!outputs.succeeded && fault.empty()) fault = "nvJitLink failed, and gave no reason.";
  }
  if (fault.empty()) fault = choose_kernels(job, source.kernels, artifact.kernels);
  if (fault.ends_with('\n')) fault.pop_back();

  artifact.log.insert(0, source.log);
  artifact.notes = std::move(source.notes);
  artifact.missing = std::move(source.missing);
  artifact.compiler = job.switches.compiler == proto::Compiler::nvcc ? "nvcc" : source.compiler;
  if (!fault.empty()) {
    artifact.failure = {
        ErrorCode::compile_failed,
        printable(concat(first.name, " does not link for ", job.target.name(), ":\n", fault))};
  }
  finish_artifact(job, toolchain, artifact);
  const Keep keep = artifact.failure ? Keep::memory : Keep::disk;
  return {.artifact = std::move(artifact), .keep = keep};
}

}  // namespace kiln::server
