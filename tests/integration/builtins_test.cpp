// What the built-in kernels compile to. tests/gpu checks their results.

#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

// Each target takes the next value of each parameter, so a compile for each covers all of them.
TEST(Builtins, CompileCleanlyForEveryGeneration) {
  const Words targets = {"sm_52", "sm_61", "sm_75", "sm_86", "sm_90a", "sm_100a", "sm_120a"};
  const Daemon daemon;
  const Client client = daemon.client();
  Words names;
  std::vector<Request> requests;
  for (const LibraryKernel& kernel : client.list().kernels) {
    for (std::size_t i = 0; i < targets.size(); ++i) {
      names.push_back(kernel.name);
      requests.push_back({.source = Source::library(kernel.name), .target = targets[i]});
      for (const auto& [parameter, values] : kernel.parameters) {
        ASSERT_LE(values.size(), targets.size()) << kernel.name;
        requests.back().defines.push_back(parameter + "=" + values.at(i % values.size()));
      }
    }
  }
  const std::set<std::string> listed(names.begin(), names.end());
  for (const char* name :
       {"reduce", "scan", "select", "histogram", "softmax", "rms_norm", "normalize"}) {
    EXPECT_TRUE(listed.contains(name)) << name;
  }

  const std::vector<Artifact> artifacts = client.compile_all(requests);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    SCOPED_TRACE(names[i] + " for " + requests[i].target + " with " +
                 ::testing::PrintToString(requests[i].defines));
    EXPECT_EQ(artifacts[i].format(), Format::cubin);
    EXPECT_EQ(artifacts[i].log(), "");
    EXPECT_EQ(artifacts[i].kernels().size(), 1);
  }
}

TEST(Builtins, LeaveTestsOfTheArchitectureToTheDeviceHeaders) {
  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator(built("share/kiln/library"))) {
    EXPECT_EQ(read_text(file.path()).find("__CUDA_ARCH"), std::string::npos) << file.path();
    ++files;
  }
  EXPECT_GT(files, 7);
}

TEST(Builtins, UseNewInstructionsWhereThereAreSomeAndFallbacksElsewhere) {
  struct Case {
    const char* name;
    const char* type;
    const char* old_target;  // The newest that lacks the instructions.
    Words instructions;
    const char* fallback;
  };
  const Words clusters = {"barrier.cluster", "mapa.", "%cluster_ctarank"};
  const std::vector<Case> cases = {
      {"reduce", "TYPE=int32", "compute_75", {"redux.sync.add"}, "shfl.sync"},
      {"scan", "TYPE=float", "compute_75", {"cp.async.cg", "cp.async.wait"}, "st.shared.v"},
      {"select", "TYPE=float", "compute_75", {"cp.async.cg", "cp.async.wait"}, "st.shared.v"},
      {"histogram", "TYPE=int32", "compute_61", {"match.any"}, "shfl.sync"},
      {"softmax", "TYPE=float", "compute_86", clusters, "shfl.sync"},
      {"rms_norm", "TYPE=float", "compute_86", clusters, "shfl.sync"},
      {"normalize", "TYPE=float", "compute_52", {"%envreg1"}, "trap;"},
  };
  std::vector<Request> requests;
  for (const Case& each : cases) {
    for (const char* target : {"compute_90a", each.old_target}) {
      requests.push_back(
          {.source = Source::library(each.name), .target = target, .defines = {each.type}});
    }
  }

  const std::vector<Artifact> artifacts = Daemon().client().compile_all(requests);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(cases[i].name);
    const auto holds = [&](std::size_t which, std::string_view text) {
      return artifacts[which].code().find(text) != std::string::npos;
    };
    for (const std::string& instruction : cases[i].instructions) {
      EXPECT_TRUE(holds(2 * i, instruction)) << instruction;
      EXPECT_FALSE(holds(2 * i + 1, instruction)) << instruction;
    }
    EXPECT_TRUE(holds(2 * i + 1, cases[i].fallback)) << cases[i].fallback;
  }
}

}  // namespace
}  // namespace kiln::test
