// The facts in an artifact, for each layout of cubin and for PTX. tests/gpu holds the same cases to
// what the driver reports.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "proto/values/target.hpp"
#include "tests/integration/facts_cases.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

void expect_kernel(const KernelInfo& kernel, const ExpectedKernel& expected) {
  SCOPED_TRACE(expected.name);
  EXPECT_EQ(kernel.name, expected.name);
  EXPECT_EQ(kernel.parameter_sizes, expected.parameter_sizes);
  EXPECT_EQ(kernel.static_shared_bytes, expected.static_shared_bytes);
  EXPECT_EQ(kernel.max_threads, expected.max_threads);
  EXPECT_TRUE(kernel.cluster == expected.cluster);
  EXPECT_EQ(kernel.cooperative, expected.cooperative);
}

void expect_facts(const Artifact& artifact, const FactsCase& expected) {
  SCOPED_TRACE(expected.label);
  std::vector<KernelInfo> kernels = artifact.kernels();
  std::ranges::sort(kernels, {}, &KernelInfo::name);
  ASSERT_EQ(kernels.size(), expected.kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) expect_kernel(kernels[i], expected.kernels[i]);

  std::map<std::string, std::uint64_t> variables;
  std::map<std::string, std::uint64_t> expected_variables;
  for (const auto& variable : artifact.variables()) variables[variable.name] = variable.size;
  for (const auto& variable : expected.variables) expected_variables[variable.name] = variable.size;
  EXPECT_EQ(variables, expected_variables);
}

class Facts : public ::testing::TestWithParam<std::string> {};

TEST_P(Facts, AreWhatTheSourceDeclares) {
  const Daemon daemon;
  const Client client = daemon.client();
  for (const FactsCase& each : facts_cases()) {
    if (proto::Target::parse(GetParam()).capability < each.lowest_sm) continue;
    // Debug builds are slow, and their layout does not vary with the target.
    if (each.label.ends_with("_debug") && GetParam() != "sm_90a") continue;
    Request request = text_request(each.source, GetParam());
    request.flags = each.flags;
    request.compiler = "nvrtc";
    expect_facts(client.compile(request), each);
  }
}

INSTANTIATE_TEST_SUITE_P(, Facts, ::testing::Values("sm_61", "sm_90a", "sm_120", "compute_90"),
                         [](const auto& target) { return target.param; });

TEST(FactsFromNvcc, AreWhatTheSourceDeclares) {
  const Daemon daemon;
  for (const FactsCase& each : facts_cases()) {
    // nvcc is slow, and these are the cases in which its front end could differ.
    if (!matches_any(each.label, "names *variables grid_sync compiler_variables_debug")) continue;
    Request request = text_request(each.source);
    request.flags = each.flags;
    request.compiler = "nvcc";
    expect_facts(daemon.client().compile(request), each);
  }
}

}  // namespace
}  // namespace kiln::test
