// Lean code against NVRTC's own, on the device.

#include <map>
#include <numeric>

#include "tests/gpu/gpu.hpp"
#include "tests/integration/prune_cases.hpp"

namespace kiln::test {
namespace {

std::vector<int> result_of(const Module& module, const std::string& kernel) {
  std::vector<int> input(256);
  std::iota(input.begin(), input.end(), 1);
  const DeviceArray<int> io(input);
  module.kernel(kernel).launch({.grid = 1, .block = 128}, io.data());
  std::vector<int> output = io.read();
  EXPECT_NE(output, input) << kernel;
  return output;
}

class LeanCode : public GpuTest {
 protected:
  void expect_equal_results(Request request) {
    const Module lean = client().load(request);
    request.prune = false;
    const Module full = client().load(request);
    EXPECT_LT(lean.artifact().code().size(), full.artifact().code().size());
    for (const KernelInfo& kernel : full.artifact().kernels()) {
      EXPECT_EQ(result_of(lean, kernel.name), result_of(full, kernel.name)) << kernel.name;
    }
  }

  static std::vector<std::string> targets() {
    return {"native", "compute_" + std::to_string(gpu_capability())};
  }
};

TEST_F(LeanCode, GivesTheSameResultsWithTheLibraries) {
  SKIP_WITHOUT_GPU(60);
  const std::string libraries = library_kernels;
  expect_equal_results({.source = Source::text(libraries)});
  for (const std::string& target : targets()) {
    expect_equal_results(
        {.source = Source::text(libraries + kernels_with_variables), .target = target});
  }
}

TEST_F(LeanCode, GivesTheSameResultsUnderEveryFloatingPointFlag) {
  for (const char* flag :
       {"--fmad=false", "--ftz=true", "--prec-div=false", "--prec-sqrt=false", "--use_fast_math"}) {
    SCOPED_TRACE(flag);
    expect_equal_results(
        {.source = Source::text(ballast() + kernels_with_variables), .flags = {flag}});
  }
}

// Each takes away another set of sections.
TEST_F(LeanCode, RunsWhicheverKindsOfVariableRemain) {
  for (const std::string value :
       {"__device__ int", "__constant__ int", "__managed__ int", "const int"}) {
    for (const char* initialiser : {" v = 0;", " v = 4;"}) {
      const std::string source =
          value + initialiser + "__global__ void k(int* io) { *io = v + 9; }\n";
      SCOPED_TRACE(source);
      expect_equal_results({.source = Source::text(ballast() + source)});
      expect_equal_results({.source = Source::text(source + ballast())});
    }
  }
}

TEST_F(LeanCode, LetsTheHostReadAndWriteEveryVariableOfTheUsers) {
  const std::map<std::string, int> initial = {{"only_read", 2},
                                              {"only_written", 0},
                                              {"unused_zero", 0},
                                              {"unused_set", 3},
                                              {"pointed_to", 4},
                                              {"file_local", 5},
                                              {"nv::in_a_library_namespace", 6},
                                              {"generic<int>", 7},
                                              {"constant_read", 8},
                                              {"constant_unused", 9},
                                              {"managed_read", 10},
                                              {"managed_unused", 11}};
  for (const std::string& target : targets()) {
    const Module module = client().load(
        {.source = Source::text(ballast() + kernels_with_variables), .target = target});
    for (const auto& [name, value] : initial) {
      EXPECT_EQ(module.read<int>(name), value) << name;
      module.write(name, value + 100);
    }
    for (const auto& [name, value] : initial)
      EXPECT_EQ(module.read<int>(name), value + 100) << name;
    EXPECT_EQ(module.read<void*>("pointer"), module.variable("pointed_to").address);

    EXPECT_EQ(result_of(module, "variables").front(),
              102 + 104 + 11 + 13 + 108 + 110 + 105 + 107 + 5);
    EXPECT_EQ(module.read<int>("only_written"), 21);
    EXPECT_EQ(result_of(module, "alignment").front(), 17 + 1);
  }
}

}  // namespace
}  // namespace kiln::test
