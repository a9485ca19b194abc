#include <chrono>
#include <filesystem>
#include <iomanip>
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/diagnostics.hpp"
#include "client/cli/output.hpp"
#include "client/internal/internal.hpp"
#include "proto/values/target.hpp"

namespace kiln::cli {
namespace {

Json extent_json(const Dim3& extent) {
  return extent.given() ? Json{extent.x, extent.y, extent.z} : Json();
}

Json kernel_json(const KernelInfo& kernel) {
  return {{"name", kernel.name},
          {"symbol", kernel.symbol},
          {"parameter_sizes", kernel.parameter_sizes},
          {"parameter_types", kernel.parameter_types},
          {"parameter_names", kernel.parameter_names},
          {"registers", kernel.registers},
          {"static_shared_bytes", kernel.static_shared_bytes},
          {"local_bytes", kernel.local_bytes},
          {"max_threads", kernel.max_threads},
          {"cluster", extent_json(kernel.cluster)},
          {"cooperative", kernel.cooperative}};
}

Json artifact_json(const Artifact& artifact) {
  Json kernels = Json::array();
  for (const KernelInfo& kernel : artifact.kernels()) kernels.push_back(kernel_json(kernel));
  Json variables = Json::array();
  for (const VariableInfo& variable : artifact.variables()) {
    variables.push_back(
        {{"name", variable.name}, {"symbol", variable.symbol}, {"size", variable.size}});
  }
  const LaunchDefaults& launch = artifact.launch_defaults();
  return {{"target", artifact.target()},
          {"toolchain", artifact.toolchain()},
          {"compiler", artifact.compiler()},
          {"format", to_string(artifact.format())},
          {"key", artifact.key()},
          {"variant", artifact.variant()},
          {"origin", to_string(artifact.origin())},
          {"code_bytes", artifact.code().size()},
          {"features", artifact.features()},
          {"log", artifact.log()},
          {"diagnostics", diagnostics_json(artifact.log())},
          {"notes", artifact.notes()},
          {"launch_defaults",
           {{"block", extent_json(launch.block)},
            {"cluster", extent_json(launch.cluster)},
            {"shared_bytes", launch.shared_bytes}}},
          {"variables", variables},
          {"kernels", kernels}};
}

std::string describe(const KernelInfo& kernel, Format format) {
  if (format == Format::ltoir) return kernel.symbol;  // The link decides all else.
  std::vector<std::string> facts = {
      concat(kernel.parameter_sizes.size(),
             kernel.parameter_sizes.size() == 1 ? " parameter" : " parameters")};
  if (format == Format::cubin) facts.push_back(concat(kernel.registers, " registers"));
  if (kernel.static_shared_bytes > 0)
    facts.push_back(show_bytes(kernel.static_shared_bytes) + " shared");
  if (kernel.local_bytes > 0) facts.push_back(show_bytes(kernel.local_bytes) + " local");
  if (kernel.max_threads > 0) facts.push_back(concat("at most ", kernel.max_threads, " threads"));
  if (kernel.cluster.given())
    facts.push_back(
        concat("cluster ", kernel.cluster.x, "x", kernel.cluster.y, "x", kernel.cluster.z));
  if (kernel.cooperative) facts.emplace_back("cooperative");
  return join(facts, ", ");
}

void print_summary(const std::string& what, const Artifact& artifact, double milliseconds) {
  const bool built = artifact.origin() == Origin::compiled || artifact.origin() == Origin::joined;
  std::cout << printable(what)
            << (artifact.variant().empty() ? "" : " (" + printable(artifact.variant()) + ")")
            << ": " << show_bytes(artifact.code().size()) << ' ' << to_string(artifact.format())
            << " for " << artifact.target()
            << (artifact.compiler() == "nvcc" ? " by nvcc " : " by NVRTC ") << artifact.toolchain()
            << ", " << (built ? "" : "from ") << to_string(artifact.origin()) << " in "
            << std::fixed << std::setprecision(1) << milliseconds << " ms\n";
  std::vector<std::vector<std::string>> rows;
  for (const KernelInfo& kernel : artifact.kernels())
    rows.push_back({"", kernel.name, describe(kernel, artifact.format())});
  print_table(rows);
}

}  // namespace

void compile(const Invocation& invocation, const std::vector<std::string>& inputs,
             const Request& request, const std::string& output) {
  const std::string& what = inputs.front();
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (!std::filesystem::equivalent(output, input, absent)) continue;
    if (&input != &what || client::internal::names_a_file(what)) {
      throw Error(ErrorCode::invalid_argument,
                  concat("The output ", output, " is the source itself."));
    }
  }
  const Client client(invocation.client);
  const auto start = std::chrono::steady_clock::now();
  const Artifact artifact = client.compile(request);
  const std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;

  if (!output.empty()) write_file(output, artifact.code(), 0666);
  std::string format = to_string(artifact.format());
  if (artifact.format() == Format::relocatable)
    format = to_string(proto::Target::parse(artifact.target()).format);
  if (matches_any(output, "*.ptx *.cubin *.ltoir") && !output.ends_with('.' + format)) {
    print_message(concat("note: ", output, " holds ", format,
                         ". A target such as sm_90a gives a cubin, compute_90a gives PTX, and "
                         "--emit ltoir gives LTO-IR."));
  }
  if (invocation.json) {
    print(artifact_json(artifact));
    return;
  }
  std::cerr << printable(artifact.log());
  for (const std::string& note : artifact.notes()) print_message("note: " + note);
  print_summary(what, artifact, elapsed.count());
}

}  // namespace kiln::cli
