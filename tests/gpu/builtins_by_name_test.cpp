// The built-in kernels launched by name, with grids and blocks that kiln::Ops would not choose.

#include <functional>

#include "tests/gpu/ops_trial.hpp"

namespace kiln::test {
namespace {

class BuiltinsByName : public GpuTest {
 protected:
  static constexpr std::size_t n = std::size_t{5} * 20011;

  using Launch = std::function<void(const Kernel&, const LaunchConfig&, const Trial&, void*)>;

  // The request has no defines, so this also holds each kernel to its default parameters.
  void expect_right(const std::string& name, const Problem& problem,
                    const std::vector<LaunchConfig>& configs, const Launch& launch,
                    const Words& without = {}) {
    const Kernel built = client().kernel({.source = Source::library(name), .without = without});
    const Module workspace = client().load({.source = Source::library("workspace")});
    const Answer answer = answer_to(problem);
    for (const LaunchConfig& config : configs) {
      const Trial trial(problem, {.in = 1});
      launch(built, config, trial, workspace.variable("workspace").address);
      EXPECT_TRUE(trial.gave(answer))
          << "with " << config.grid.x << " blocks of " << config.block.x;
    }
  }

  static std::vector<LaunchConfig> any_grid() { return {{.grid = 1}, {.grid = 7}, {.grid = 5003}}; }

  static std::vector<LaunchConfig> any_grid_and_block() {
    return {{.grid = 3, .block = 1},
            {.grid = 1, .block = 33},
            {.grid = 5003, .block = 7},
            {.grid = 7, .block = {5, 7, 3}},
            {.grid = 11, .block = 1024}};
  }
};

TEST_F(BuiltinsByName, ReduceAndNormalizeTakeAnyGridAndBlock) {
  const Values in = whole_numbers(n, -3, 4);
  expect_right("reduce", {Call::sum, &f32, in}, any_grid_and_block(),
               [](auto& kernel, auto& config, auto& trial, void* workspace) {
                 kernel.launch(config, trial.in(), n, trial.out(), workspace);
               });
  expect_right("normalize", {Call::normalize, &f32, in}, any_grid_and_block(),
               [](auto& kernel, auto& config, auto& trial, void* workspace) {
                 for (const int step : {1, 2})
                   kernel.launch(config, trial.in(), n, trial.out(), 1e-12, workspace, step);
               },
               {"grid_sync"});
  SKIP_WITHOUT_GPU(60);
  expect_right("normalize", {Call::normalize, &f32, in}, {{.grid = 1}, {.grid = 3, .block = 33}},
               [](auto& kernel, auto& config, auto& trial, void* workspace) {
                 kernel.launch(config, trial.in(), n, trial.out(), 1e-12, workspace, 3);
               });
}

// A trap spoils the context, so each runs in a process of its own.
TEST_F(BuiltinsByName, AGridOfTwoDimensionsFailsTheLaunch) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto launch = [this] {
    const DeviceArray<float> values(n);
    const Module workspace = client().load({.source = Source::library("workspace")});
    client().kernel("reduce").launch({.grid = {2, 2}}, values.data(), n, values.data(),
                                     workspace.variable("workspace").address);
    std::exit(cudaDeviceSynchronize() == cudaErrorLaunchFailure ? 0 : 1);
  };
  EXPECT_EXIT(launch(), ::testing::ExitedWithCode(0), "");
}

TEST_F(BuiltinsByName, ScanAndSelectTakeAnyGrid) {
  const Values in = whole_numbers(n, -3, 4);
  expect_right("scan", {Call::inclusive_sum, &f32, in}, any_grid(),
               [](auto& kernel, auto& config, auto& trial, void* workspace) {
                 kernel.launch(config, trial.in(), n, trial.out(), true, workspace);
               });
  expect_right("select", {Call::select_flagged, &f32, in, 0, whole_numbers(n, 0, 1, 1)}, any_grid(),
               [](auto& kernel, auto& config, auto& trial, void* workspace) {
                 kernel.launch(config, trial.in(), n, trial.extra(), trial.out(), trial.count(),
                               workspace);
               });
}

TEST_F(BuiltinsByName, HistogramTakesAnyWholeWarpsAndTeams) {
  constexpr std::size_t bins = 10007;
  constexpr std::size_t bytes = std::size_t{32} * 1024;
  for (const unsigned slice : {0U, 4001U}) {
    expect_right("histogram", {Call::histogram, &i32, whole_numbers(n, -9, bins + 9), bins},
                 {{.grid = 3, .block = 32, .shared_bytes = bytes},
                  {.grid = 21, .block = 96, .shared_bytes = bytes},
                  {.grid = 999, .shared_bytes = bytes}},
                 [&](auto& kernel, auto& config, auto& trial, void*) {
                   check(cudaMemset(trial.out(), 0, bins * sizeof(std::uint64_t)));
                   kernel.launch(config, trial.in(), n, trial.out(), bins, slice);
                 });
  }
}

TEST_F(BuiltinsByName, RowKernelsTakeAnyGridBlockAndCluster) {
  constexpr std::size_t rows = 5;
  std::vector<LaunchConfig> configs = any_grid_and_block();
  for (LaunchConfig& config : configs) config.cluster = 1;
  if (gpu_capability() >= 90)
    configs.insert(configs.end(), {{.grid = 16}, {.grid = 6, .block = 33, .cluster = 3}});

  const Values in = whole_numbers(n, -3, 4);
  expect_right("softmax", {Call::softmax, &f32, in, n / rows}, configs,
               [&](auto& kernel, auto& config, auto& trial, void*) {
                 kernel.launch(config, trial.in(), trial.out(), rows, n / rows);
               });
  expect_right("rms_norm", {Call::rms_norm, &f32, in, n / rows, f32.random(n / rows)}, configs,
               [&](auto& kernel, auto& config, auto& trial, void*) {
                 kernel.launch(config, trial.in(), trial.extra(), trial.out(), rows, n / rows,
                               Problem::epsilon);
               });
}

}  // namespace
}  // namespace kiln::test
