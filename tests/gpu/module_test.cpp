// Loading: names, variables, lifetimes, and the facts that Kiln reads from code.

#include <cuda.h>

#include <array>
#include <thread>

#include "tests/gpu/gpu.hpp"
#include "tests/integration/facts_cases.hpp"

namespace kiln::test {
namespace {

using Modules = GpuTest;

constexpr const char* answer = "__global__ void answer(int* out) { *out = 42; }";

int result_of(const Kernel& kernel) {
  const DeviceArray<int> out(1);
  kernel.launch({.grid = 1, .block = 1}, out.data());
  return out.read().front();
}

TEST_F(Modules, TemplatesNamespacesAndStaticKernelsRunByTheirCppNames) {
  const Module module =
      client().load({.source = Source::text(R"(
template <class T, int N> __global__ void sized(int* out) { *out = sizeof(T) * N; }
namespace outer::inner { __global__ void nested(int* out) { *out = 1; } }
static __global__ void file_local(int* out) { *out = 2; }
namespace { __global__ void hidden(int* out) { *out = 3; } }
extern "C" __global__ void plain(int* out) { *out = 4; }
)"),
                     .kernels = {"sized<double, 3>", "sized<char, 5>", "outer::inner::nested",
                                 "file_local", "hidden", "plain"}});

  EXPECT_EQ(result_of(module.kernel("sized<double, 3>")), 24);
  EXPECT_EQ(result_of(module.kernel("sized<char,5>")), 5);
  EXPECT_EQ(result_of(module.kernel("outer::inner::nested")), 1);
  EXPECT_EQ(result_of(module.kernel("file_local")), 2);
  EXPECT_EQ(result_of(module.kernel("hidden")), 3);
  EXPECT_EQ(result_of(module.kernel("plain")), 4);
}

constexpr const char* with_variables = R"(
__device__ int total = 100;
namespace demo { __constant__ int weights[2]; }
static __device__ int calls;
__global__ void weigh() { total += demo::weights[0] * 10 + demo::weights[1]; ++calls; }
)";

TEST_F(Modules, TheHostAndKernelsSeeTheSameVariables) {
  const Module module = client().load({.source = Source::text(with_variables)});
  module.write("demo::weights", std::array{2, 3});
  module.write("calls", 7);

  module.kernel().launch({.grid = 1, .block = 1});

  EXPECT_EQ(module.read<int>("total"), 123);
  EXPECT_EQ(module.read<int>("calls"), 8);
  int total = 0;
  check(cudaMemcpy(&total, module.variable("total").address, sizeof total, cudaMemcpyDeviceToHost));
  EXPECT_EQ(total, 123);
}

TEST_F(Modules, EachLoadHasVariablesOfItsOwn) {
  const Module first = client().load({.source = Source::text(with_variables)});
  const Module second = client().load({.source = Source::text(with_variables)});
  first.write("demo::weights", std::array{1, 1});
  second.write("demo::weights", std::array{2, 2});

  first.kernel().launch({.grid = 1, .block = 1});
  first.kernel().launch({.grid = 1, .block = 1});
  second.kernel().launch({.grid = 1, .block = 1});

  EXPECT_EQ(first.read<int>("total"), 122);
  EXPECT_EQ(first.read<int>("calls"), 2);
  EXPECT_EQ(second.read<int>("total"), 122);
  EXPECT_EQ(second.read<int>("calls"), 1);
}

TEST_F(Modules, AKernelFinishesThoughItsModuleIsDestroyedWhileItRuns) {
  const Request slow{.source = Source::text(R"(
__device__ int table[2] = {20, 22};
__global__ void slow(int* out, long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {}
  *out = static_cast<volatile int*>(table)[0] + static_cast<volatile int*>(table)[1];
}
)")};
  const DeviceArray<int> out(1);
  const SideStream stream;

  client().load(slow).kernel().launch({.grid = 1, .block = 1, .stream = stream.get()}, out.data(),
                                      200'000'000LL);
  // This one may be put where the other's code and variables were.
  EXPECT_EQ(result_of(kernel(answer)), 42);

  stream.wait();
  EXPECT_EQ(out.read().front(), 42);
}

TEST_F(Modules, AfterADeviceResetANewKernelRunsAndAnOldOneIsRefused) {
  const Kernel before = kernel(answer);
  EXPECT_EQ(result_of(before), 42);

  check(cudaDeviceReset());

  EXPECT_ERROR(before.launch({.grid = 1, .block = 1}, nullptr), driver, "cudaDeviceReset");
  EXPECT_EQ(result_of(kernel(answer)), 42);
  EXPECT_ERROR(result_of(before), driver, "cudaDeviceReset");
}

TEST_F(Modules, ANewKernelRunsWhenTheRuntimeIsFirstToUseTheDeviceAfterAReset) {
  EXPECT_EQ(result_of(kernel(answer)), 42);
  check(cudaDeviceReset());
  check(cudaFree(nullptr));
  EXPECT_EQ(result_of(kernel(answer)), 42);
}

TEST_F(Modules, AThreadThatHasNotUsedCudaSharesTheRuntimesContext) {
  const Kernel here = kernel(answer);
  CUfunction there = nullptr;
  std::thread([&] { there = kernel(answer).function(); }).join();
  EXPECT_EQ(there, here.function());
}

TEST_F(Modules, AKernelIsRefusedOnceItsOwnContextIsDestroyed) {
  check(cudaFree(nullptr));
  CUcontext context = nullptr;
  ASSERT_EQ(DRIVER_FUNCTION(cuCtxCreate)(&context, nullptr, 0, 0), CUDA_SUCCESS);
  const Kernel orphan = kernel(answer);
  EXPECT_EQ(result_of(orphan), 42);

  ASSERT_EQ(DRIVER_FUNCTION(cuCtxDestroy)(context), CUDA_SUCCESS);

  EXPECT_ERROR(result_of(orphan), driver, "destroyed");
  EXPECT_EQ(result_of(kernel(answer)), 42);
}

std::uint32_t attribute_of(const Kernel& kernel, CUfunction_attribute which) {
  int value = -1;
  EXPECT_EQ(DRIVER_FUNCTION(cuFuncGetAttribute)(&value, which, kernel.function()), CUDA_SUCCESS);
  return static_cast<std::uint32_t>(value);
}

std::vector<std::uint32_t> parameter_sizes_of(const Kernel& kernel) {
  std::vector<std::uint32_t> sizes;
  std::size_t offset = 0;
  std::size_t size = 0;
  while (DRIVER_FUNCTION(cuFuncGetParamInfo)(kernel.function(), sizes.size(), &offset, &size) ==
         CUDA_SUCCESS) {
    sizes.push_back(static_cast<std::uint32_t>(size));
  }
  return sizes;
}

void expect_the_drivers_facts(const Kernel& kernel) {
  const KernelInfo& info = kernel.info();
  SCOPED_TRACE(info.name);
  EXPECT_EQ(info.parameter_sizes, parameter_sizes_of(kernel));
  EXPECT_EQ(info.static_shared_bytes, attribute_of(kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  EXPECT_EQ(info.cluster.x, attribute_of(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH));
  EXPECT_EQ(info.cluster.y, attribute_of(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT));
  EXPECT_EQ(info.cluster.z, attribute_of(kernel, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH));
  if (info.max_threads != 0) {
    EXPECT_EQ(info.max_threads, attribute_of(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  }
  if (kernel.artifact().format() == Format::cubin) {
    EXPECT_EQ(info.registers, attribute_of(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS));
    EXPECT_EQ(info.local_bytes, attribute_of(kernel, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES));
  }
}

class Facts : public GpuTest {
 protected:
  void expect_every_case_matches_the_driver(const std::string& target) {
    std::vector<FactsCase> cases = facts_cases();
    std::erase_if(cases, [](const FactsCase& each) { return each.lowest_sm > gpu_capability(); });
    std::vector<Request> requests;
    requests.reserve(cases.size());
    for (const FactsCase& each : cases)
      requests.push_back(
          {.source = Source::text(each.source), .target = target, .flags = each.flags});

    const std::vector<Artifact> artifacts = client().compile_all(requests);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      SCOPED_TRACE(cases[i].label);
      const Module module(artifacts[i]);
      EXPECT_EQ(artifacts[i].kernels().size(), cases[i].kernels.size());
      for (const ExpectedKernel& expected : cases[i].kernels)
        expect_the_drivers_facts(module.kernel(expected.name));
      for (const ExpectedVariable& expected : cases[i].variables)
        EXPECT_EQ(module.variable(expected.name).size, expected.size) << expected.name;
    }
  }
};

TEST_F(Facts, ReadFromCubinsEqualTheDrivers) {
  expect_every_case_matches_the_driver("native");
}

TEST_F(Facts, ReadFromPtxEqualTheDrivers) {
  expect_every_case_matches_the_driver("compute_" + std::to_string(gpu_capability()));
}

}  // namespace
}  // namespace kiln::test
