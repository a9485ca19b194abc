// Who shares a module, how long it lives, and what is left of it after a reset or a fork.

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "tests/fake_driver/fake_gpu.hpp"

namespace kiln::test {
namespace {

constexpr const char* with_variables = R"(
  namespace demo { __constant__ int table[4]; }
  __device__ double total;
  __global__ void add() { total += demo::table[threadIdx.x]; }
  __global__ void clear() { total = 0; })";

using Modules = FakeGpuTest;

TEST_F(Modules, KernelSharesOneForEachKeyAndContextAndLoadDoesNot) {
  install({90, 90});
  const Client& shared = client();
  std::array<CUfunction, 4> functions{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(functions.size());
    for (CUfunction& function : functions)
      threads.emplace_back([&] { function = shared.kernel(request()).function(); });
  }
  for (CUfunction function : functions) EXPECT_EQ(function, functions[0]);
  EXPECT_EQ(machine().loaded_modules(), 1);

  const int loads = machine().count("cuModuleLoadData");
  EXPECT_EQ(daemon().client().kernel(request()).function(), functions[0]);
  EXPECT_EQ(machine().count("cuModuleLoadData"), loads);

  const Module own = client().load(request());
  EXPECT_NE(own.kernel().function(), functions[0]);
  EXPECT_NE(client().load(request()).kernel().function(), own.kernel().function());
  const auto both = client().kernel_all({request_for("sm_90"), request()});
  EXPECT_NE(both[0].function(), functions[0]);
  EXPECT_EQ(both[1].function(), functions[0]);
  const CUctx_st* other = use_device(1);
  EXPECT_EQ(client().kernel(request()).function()->module->context, other);
}

TEST_F(Modules, AModuleIsUnloadedWithItsLastKernelAndClient) {
  install({90, 90});
  std::optional<Kernel> own = client().load(request()).kernel();
  std::optional<Client> owner = daemon().client();
  std::optional<Kernel> shared = owner->kernel(request());
  owner.reset();
  own->launch({.grid = 1, .block = 1});
  shared->launch({.grid = 1, .block = 1});
  EXPECT_EQ(machine().loaded_modules(), 2);

  CUctx_st* const other = use_device(1);
  own.reset();
  EXPECT_EQ(machine().loaded_modules(), 1);
  shared.reset();
  EXPECT_EQ(machine().loaded_modules(), 0);
  EXPECT_EQ(fake::context_stack(), std::vector{other});

  // A failure on the way leaves nothing loaded, and is not remembered.
  for (const char* step : {"cuModuleLoadData", "cuModuleGetFunction"}) {
    machine().failures = {{step, CUDA_ERROR_OUT_OF_MEMORY}};
    EXPECT_ERROR(client().kernel(request()), driver, "Cannot load", "CUDA_ERROR_OUT_OF_MEMORY");
    EXPECT_EQ(machine().loaded_modules(), 0) << step;
  }
  machine().failures.clear();
  EXPECT_ERROR(client().kernel(request(with_variables)), invalid_argument, "2 kernels");
  EXPECT_EQ(machine().loaded_modules(), 0);
  client().kernel(request()).launch({.grid = 1, .block = 1});
  EXPECT_EQ(machine().loaded_modules(), 1);
}

TEST_F(Modules, AGraphKeepsTheModuleThatItLaunches) {
  machine().capture = 1;
  {
    const Kernel kernel = client().load(request()).kernel();
    for (int i = 0; i < 3; ++i)
      kernel.launch({.grid = 1, .block = 1, .stream = CU_STREAM_PER_THREAD});
  }
  EXPECT_EQ(machine().loaded_modules(), 1);
  EXPECT_EQ(machine().user_objects.size(), 1);

  machine().calls.clear();
  machine().destroy_graph(1);
  EXPECT_TRUE(machine().calls.empty()) << "the driver's callback must not call the driver";
  const Module next = client().load(request());
  EXPECT_FALSE(machine().modules.front().loaded);

  // A graph that could not take its reference is asked again by the next launch.
  machine().capture = 2;
  const LaunchConfig captured = {.grid = 1, .block = 1, .stream = CU_STREAM_PER_THREAD};
  for (const char* step : {"cuUserObjectCreate", "cuGraphRetainUserObject"}) {
    machine().failures = {{step, CUDA_ERROR_OUT_OF_MEMORY}};
    EXPECT_ERROR(next.kernel().launch(captured), driver, "give the graph what it uses");
  }
  machine().failures.clear();
  next.kernel().launch(captured);
  EXPECT_EQ(machine().graphs.at(2).objects.size(), 1);
}

TEST_F(Modules, AClientUnloadsOldOnesUnlessACallerCouldNotice) {
  const auto module_of = [](const Kernel& kernel, CUstream stream = nullptr) {
    kernel.launch({.grid = 1, .block = 1, .stream = stream});
    return machine().last_launch.function->module;
  };
  const auto ask = [&](const std::string& top, const std::string& body) {
    return client().kernel(request(top + " __global__ void k() { " + body + " }"));
  };
  const Kernel held = ask("/* held */", "");
  const CUmod_st* const raw = ask("/* raw */", "").function()->module;
  const CUmod_st* const counter = module_of(ask("__device__ int count;", "++count;"));
  const CUmod_st* const local = module_of(ask("", "static int count; atomicAdd(&count, 1);"));
  const CUmod_st* const prints = module_of(ask("__constant__ int c;", R"(printf("%d", c);)"));
  machine().capture = 1;
  const CUmod_st* const captured = module_of(ask("/* graph */", ""), CU_STREAM_PER_THREAD);
  machine().capture = 0;
  const CUmod_st* const frequent = module_of(ask("/* frequent */", ""));

  // A module is of one key and context, so contexts stand in for kernels that take time to compile.
  static std::deque<CUctx_st> contexts;
  CUcontext first = fake::context_stack().back();
  for (unsigned i = 0; i < 600; ++i) {
    contexts.push_back({.id = 2000000 + contexts.size()});
    ASSERT_EQ(cuCtxSetCurrent(&contexts.back()), CUDA_SUCCESS);
    std::ignore = ask("", "");
    ASSERT_EQ(cuCtxSetCurrent(first), CUDA_SUCCESS);
    if (i % 100 == 0) std::ignore = ask("/* frequent */", "");
  }
  EXPECT_EQ(machine().loaded_modules(), 256);
  for (const CUmod_st* kept : {raw, counter, local, captured, frequent}) EXPECT_TRUE(kept->loaded);
  EXPECT_EQ(module_of(ask("/* held */", "")), module_of(held));
  EXPECT_EQ(module_of(ask("__device__ int count;", "++count;")), counter);
  EXPECT_FALSE(prints->loaded);
}

TEST_F(Modules, AClientForgetsASnapshotsAnswersRatherThanGrowWithoutEnd) {
  const Source frozen = request().source.snapshot();
  const auto asks_the_daemon = [&](int number) {
    // The device is part of the question, and a driver's version makes no new compile.
    static CUctx_st context;
    machine().version = 13000 + number;
    context.id = 3000000U + static_cast<unsigned>(number);
    EXPECT_EQ(cuCtxSetCurrent(&context), CUDA_SUCCESS);
    const Stats before = client().stats();
    std::ignore = client().compile({.source = frozen});
    const Stats after = client().stats();
    return after.hits + after.compiles > before.hits + before.compiles;
  };
  use_device(0);
  EXPECT_TRUE(asks_the_daemon(0));
  EXPECT_FALSE(asks_the_daemon(0));
  for (int number = 1; number <= 1024; ++number) ASSERT_TRUE(asks_the_daemon(number));
  EXPECT_FALSE(asks_the_daemon(1024));
  EXPECT_TRUE(asks_the_daemon(0));
}

TEST_F(Modules, AVariableDoesNotMixFloatingPointWithIntegers) {
  const Module module = client().load(
      request("__device__ float gain; __constant__ long n; __device__ struct { float x; } s;"
              "__global__ void use() { gain = n + s.x; }"));
  EXPECT_ERROR(module.write("gain", 2), invalid_argument, "gain is floating point", "an integer");
  EXPECT_ERROR(module.read<double>("n"), invalid_argument, "n is an integer", "floating point");
  module.write("n", 3UL);
  module.write("s", 1.5F);
  EXPECT_EQ(module.read<long>("n"), 3);
  EXPECT_EQ(module.read<float>("s"), 1.5F);
}

TEST_F(Modules, KernelsAndVariablesAreReachedByTheirCppNames) {
  const Module module = client().load(request(with_variables));
  const Module second(module.artifact());
  EXPECT_EQ(module.kernel("add").function(), &machine().modules[0].functions.at("_Z3addv"));
  EXPECT_EQ(module.kernel("_Z5clearv").info().name, "clear");
  EXPECT_ERROR(module.kernel("sum"), not_found, "no kernel named 'sum'", "add", "clear");
  EXPECT_ERROR(module.kernel(), invalid_argument, "2 kernels", "add", "clear");

  fake::context_stack().clear();
  using Table = std::array<int, 4>;
  module.write("demo::table", Table{1, 2, 3, 4});
  EXPECT_EQ(machine().count("cuStreamSynchronize"), 1);
  const int first = 9;
  module.write("demo::table", &first, sizeof first);
  second.write("demo::table", Table{5, 6, 7, 8});
  EXPECT_EQ(module.read<Table>("demo::table"), (Table{9, 2, 3, 4}));
  EXPECT_EQ(second.read<Table>("demo::table"), (Table{5, 6, 7, 8}));
  EXPECT_EQ(module.variable("total").address, machine().modules[0].variables.at("total").data());
  EXPECT_EQ(module.variable("total").size, sizeof(double));

  machine().calls.clear();
  Table buffer{};
  EXPECT_ERROR(module.write("total", 1.0F), invalid_argument, "8 bytes", "host's type has 4");
  EXPECT_ERROR(module.write("total", buffer.data(), 9), invalid_argument, "9 cannot be copied");
  EXPECT_ERROR(module.read("total", buffer.data(), 9), invalid_argument, "9 cannot be copied");
  EXPECT_ERROR(module.variable("table"), not_found, "no variable named 'table'", "demo::table");
  EXPECT_EQ(machine().count("cuMemcpyHtoD_v2") + machine().count("cuMemcpyDtoH_v2"), 0);
}

TEST_F(Modules, AfterADeviceResetOldKernelsAreRefusedAndTheClientLoadsAnew) {
  install({86, 90});
  use_device(1);
  std::optional<Module> module = client().load(request());
  const Kernel old = client().kernel(request());
  ASSERT_EQ(cuDevicePrimaryCtxReset(1), CUDA_SUCCESS);

  const Kernel fresh = client().kernel(request());
  fresh.launch({.grid = 1, .block = 1});
  EXPECT_EQ(machine().last_launch.context->device, 1);
  EXPECT_ERROR(old.launch({.grid = 1, .block = 1}), driver, "destroyed", "cudaDeviceReset");
  module.reset();
  EXPECT_EQ(machine().count("cuModuleUnload"), 0);
}

TEST_F(Modules, AGuardLoadsOnAnotherDeviceAndPutsTheOldOneBack) {
  install({90, 80});
  CUctx_st* const first = use_device(0);
  {
    const ContextGuard guard(1);
    EXPECT_EQ(client().kernel(request()).device(), 1);
  }
  EXPECT_EQ(fake::context_stack(), std::vector{first});
  EXPECT_ERROR(ContextGuard(2), no_device, "GPU 2");
}

TEST_F(Modules, AForkedChildCannotUseItsParentsKernelsButStillCompiles) {
  std::optional<Module> module = client().load(request(with_variables));
  std::optional<Kernel> kernel = module->kernel("add");
  const std::string key = client().compile(request_for("sm_90a")).key();

  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    machine().calls.clear();
    EXPECT_ERROR(kernel->launch({.grid = 1, .block = 1}), forked, "before a fork");
    EXPECT_ERROR(kernel->occupancy({.block = 1}), forked, "before a fork");
    EXPECT_ERROR(kernel->best_block_size(), forked, "before a fork");
    EXPECT_ERROR(kernel->function(), forked, "before a fork");
    EXPECT_ERROR(module->kernel("add"), forked, "before a fork");
    EXPECT_ERROR(module->read<double>("total"), forked, "before a fork");
    kernel.reset();
    module.reset();
    EXPECT_TRUE(machine().calls.empty());

    const auto descriptors = [] {
      return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
    };
    const auto inherited = descriptors();
    EXPECT_NO_THROW(EXPECT_EQ(client().compile(request_for("sm_90a")).key(), key));
    EXPECT_EQ(descriptors(), inherited + 1) << "the child must open a connection of its own";
    EXPECT_ERROR(client().kernel(request()), no_device, "unusable in a fork");
    std::fflush(nullptr);
    ::_exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  kernel->launch({.grid = 1, .block = 1});
  EXPECT_EQ(client().compile(request_for("sm_90a")).key(), key);
}

}  // namespace
}  // namespace kiln::test
