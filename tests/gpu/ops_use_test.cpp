// The built-in kernels as programs use them: back to back, at once, in graphs, on huge arrays, and
// launched by name.

#include <cmath>
#include <deque>
#include <functional>
#include <thread>

#include "tests/gpu/ops_trial.hpp"

namespace kiln::test {
namespace {

/// One of each call, with arrays of its own.
class EveryCall {
 public:
  EveryCall(std::size_t columns, unsigned seed) : columns_(columns), problems_(problems(seed)) {
    for (const Problem& problem : problems_) trials_.emplace_back(problem, Placement{.in = seed});
  }

  /// New values in the same arrays.
  void refill(unsigned seed) {
    std::ranges::copy(problems(seed), problems_.begin());
    for (Trial& trial : trials_) trial.reset();
  }

  void queue(const Ops& ops, cudaStream_t stream) const {
    for (const Trial& trial : trials_) trial.queue(ops, stream);
  }

  void expect_right() const {
    for (std::size_t i = 0; i < problems_.size(); ++i)
      EXPECT_TRUE(trials_[i].gave(answer_to(problems_[i])));
  }

 private:
  [[nodiscard]] std::vector<Problem> problems(unsigned seed) const {
    const std::size_t n = 3 * columns_;
    return {{Call::inclusive_sum, &i32, i32.random(n, seed)},
            {Call::sum, &i64, i64.random(n, seed)},
            {Call::select_flagged, &f32, f32.random(n, seed), 0, whole_numbers(n, 0, 1, seed + 1)},
            {Call::normalize, &f32, f32.random(n, seed)},
            {Call::exclusive_sum, &f64, f64.random(n, seed)},
            {Call::max, &f32, f32.random(n, seed)},
            {Call::select_compared, &i64, i64.random(n, seed)},
            {Call::histogram, &u8, u8.random(n, seed), 256},
            {Call::softmax, &f16, f16.random(n, seed), columns_},
            {Call::rms_norm, &bf16, bf16.random(n, seed), columns_}};
  }

  std::size_t columns_;
  std::vector<Problem> problems_;
  std::deque<Trial> trials_;
};

using OpsUse = GpuTest;

// Each call has about a hundred tiles or more, and a workspace has 2,048 slots. The values differ
// from each call to the next, so that a slot left over from an earlier one would show.
TEST_F(OpsUse, CallsBackToBackShareAWorkspace) {
  const Ops ops(client());
  std::deque<EveryCall> batches;
  for (unsigned seed = 0; seed < 3; ++seed) batches.emplace_back(300007 - 70001 * seed, seed);
  for (int round = 0; round < 50; ++round) {
    for (const EveryCall& batch : batches) batch.queue(ops, nullptr);
  }
  for (const EveryCall& batch : batches) batch.expect_right();

  // No result of these is overwritten, so a fault in any one of them stays.
  Problem problem{Call::inclusive_sum, &i64, i64.random(200003)};
  const Trial trial(problem, {.in_place = true});
  for (int round = 0; round < 120; ++round) {
    trial.queue(ops);
    problem.in = answer_to(problem).values;
  }
  EXPECT_TRUE(trial.gave({problem.in}));
}

TEST_F(OpsUse, ThreadsShareOneOpsOnTheirOwnStreamsAndOnOne) {
  for (const Words& without : {Words{}, Words{"grid_sync"}}) {
    const Ops ops(client(), {.without = without});
    const std::array<SideStream, 3> own;
    const std::array streams = {own[0].get(), own[1].get(),        own[2].get(),
                                own[2].get(), cudaStreamPerThread, cudaStreamPerThread};
    std::deque<EveryCall> batches;
    for (unsigned i = 0; i < streams.size(); ++i) batches.emplace_back(50021 + 9001 * i, i);

    std::vector<std::jthread> threads;
    threads.reserve(streams.size());
    for (std::size_t i = 0; i < streams.size(); ++i) {
      threads.emplace_back([&, i] {
        for (int round = 0; round < 40; ++round) batches[i].queue(ops, streams.at(i));
        check(cudaStreamSynchronize(streams.at(i)));
      });
    }
    threads.clear();
    for (const EveryCall& batch : batches) batch.expect_right();
  }
}

TEST_F(OpsUse, AGraphOfTheFirstCallsOnAStreamReplaysOnNewValues) {
  for (const Words& without : {Words{}, Words{"grid_sync", "clusters"}}) {
    const Ops ops(client(), {.without = without});
    const SideStream stream;
    EveryCall batch(70001, 0);

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
    batch.queue(ops, stream.get());
    check(cudaStreamEndCapture(stream.get(), &graph));
    check(cudaGraphInstantiate(&executable, graph, 0));

    for (unsigned seed = 1; seed < 5; ++seed) {
      batch.refill(seed);
      for (unsigned i = 0; i < seed; ++i) check(cudaGraphLaunch(executable, stream.get()));
      stream.wait();
      batch.expect_right();
      batch.queue(ops, stream.get());
      stream.wait();
    }
    check(cudaGraphExecDestroy(executable));
    check(cudaGraphDestroy(graph));
  }
}

TEST_F(OpsUse, GraphsCapturedOnOneStreamReplayAtOnce) {
  const Ops ops(client());
  const std::array<SideStream, 3> streams;
  std::deque<EveryCall> batches;
  std::array<cudaGraphExec_t, 2> executables{};
  for (cudaGraphExec_t& executable : executables) {
    const EveryCall& batch = batches.emplace_back(90001, batches.size());
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(streams[2].get(), cudaStreamCaptureModeGlobal));
    batch.queue(ops, streams[2].get());
    check(cudaStreamEndCapture(streams[2].get(), &graph));
    check(cudaGraphInstantiate(&executable, graph, 0));
    check(cudaGraphDestroy(graph));
  }
  const EveryCall& uncaptured = batches.emplace_back(90001, 2);
  for (int round = 0; round < 50; ++round) {
    check(cudaGraphLaunch(executables[0], streams[0].get()));
    check(cudaGraphLaunch(executables[1], streams[1].get()));
    uncaptured.queue(ops, streams[2].get());
  }
  check(cudaDeviceSynchronize());
  for (const EveryCall& batch : batches) batch.expect_right();
  for (cudaGraphExec_t executable : executables) check(cudaGraphExecDestroy(executable));
}

cudaGraph_t graph_of(const SideStream& stream, const std::function<void()>& queue) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  queue();
  check(cudaStreamEndCapture(stream.get(), &graph));
  return graph;
}

TEST_F(OpsUse, InstancesOfOneGraphRunAtOnceAfterTheOpsAndItsClientAreGone) {
  const std::array<SideStream, 3> streams;
  const EveryCall batch(300007, 0);
  cudaGraph_t graph = graph_of(streams[0], [&] {
    const Client own = daemon().client();
    batch.queue(Ops(own), streams[0].get());
  });
  std::array<cudaGraphExec_t, 3> instances{};
  for (cudaGraphExec_t& instance : instances) check(cudaGraphInstantiate(&instance, graph, 0));
  check(cudaGraphDestroy(graph));
  std::ignore = kernel("__global__ void loaded_after() {}");

  for (int round = 0; round < 50; ++round) {
    for (std::size_t i = 0; i < instances.size(); ++i)
      check(cudaGraphLaunch(instances.at(i), streams.at(i).get()));
  }
  for (cudaGraphExec_t instance : instances) check(cudaGraphExecDestroy(instance));
  check(cudaDeviceSynchronize());
  batch.expect_right();
}

// Such a graph refuses to lose an edge, and its branch must end joined.
TEST_F(OpsUse, ABranchOfAGraphWithMemoryNodesCanHoldCalls) {
  const Ops ops(client());
  const std::array<SideStream, 2> streams;
  const EveryCall batch(70001, 0);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  const auto order = [&](const SideStream& first, const SideStream& then) {
    check(cudaEventRecord(event, first.get()));
    check(cudaStreamWaitEvent(then.get(), event));
  };
  cudaGraph_t graph = graph_of(streams[0], [&] {
    order(streams[0], streams[1]);
    batch.queue(ops, streams[1].get());
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, 8, streams[1].get()));
    batch.queue(ops, streams[1].get());
    check(cudaFreeAsync(memory, streams[1].get()));
    order(streams[1], streams[0]);
    batch.queue(ops, streams[0].get());
  });
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph, 0));
  for (int round = 0; round < 3; ++round) check(cudaGraphLaunch(instance, streams[0].get()));
  streams[0].wait();
  batch.expect_right();
  check(cudaGraphExecDestroy(instance));
  check(cudaGraphDestroy(graph));
  check(cudaEventDestroy(event));
}

TEST_F(OpsUse, AnInstanceIsUpdatedFromAnotherCapture) {
  const Ops ops(client());
  const SideStream stream;
  const EveryCall first(70001, 0);
  const EveryCall second(70001, 1);
  cudaGraphExec_t instance = nullptr;
  for (const EveryCall* batch : {&first, &second}) {
    cudaGraph_t graph = graph_of(stream, [&] { batch->queue(ops, stream.get()); });
    cudaGraphExecUpdateResultInfo why{};
    check(instance == nullptr ? cudaGraphInstantiate(&instance, graph, 0)
                              : cudaGraphExecUpdate(instance, graph, &why));
    check(cudaGraphDestroy(graph));
    check(cudaGraphLaunch(instance, stream.get()));
    stream.wait();
    batch->expect_right();
  }
  check(cudaGraphExecDestroy(instance));
}

TEST_F(OpsUse, TheBodyOfAConditionalNodeCanHoldACall) {
  const Ops ops(client());
  const SideStream stream;
  const DeviceArray in(std::vector<int>(1000003, 2));
  const DeviceArray<int> out(1);

  cudaGraph_t graph = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeConditional;
  parameters.conditional.type = cudaGraphCondTypeIf;
  parameters.conditional.size = 1;
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph, 1,
                                         cudaGraphCondAssignDefault));
  check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
  cudaGraph_t body = parameters.conditional.phGraph_out[0];
  check(cudaStreamBeginCaptureToGraph(stream.get(), body, nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  ops.sum(in.data(), 1000003, out.data(), stream.get());
  check(cudaStreamEndCapture(stream.get(), &body));

  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph, 0));
  check(cudaGraphLaunch(instance, stream.get()));
  stream.wait();
  EXPECT_EQ(out.read().front(), 2000006);
  check(cudaGraphExecDestroy(instance));
  check(cudaGraphDestroy(graph));
}

TEST_F(OpsUse, ADependentLaunchCanFollowACallInACapture) {
  SKIP_WITHOUT_GPU(90);
  const Ops ops(client());
  const Kernel negate = kernel(R"(__global__ void negate(int* x) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
    *x = -*x;
  })");
  const SideStream stream;
  const DeviceArray in(std::vector<int>(1000003, 2));
  const DeviceArray<int> out(1);
  cudaGraph_t graph = graph_of(stream, [&] {
    ops.sum(in.data(), 1000003, out.data(), stream.get());
    negate.launch({.grid = 1, .block = 1, .stream = stream.get(), .dependent_launch = true},
                  out.data());
  });
  cudaGraphExec_t instance = nullptr;
  check(cudaGraphInstantiate(&instance, graph, 0));
  check(cudaGraphLaunch(instance, stream.get()));
  stream.wait();
  EXPECT_EQ(out.read().front(), -2000006);
  check(cudaGraphExecDestroy(instance));
  check(cudaGraphDestroy(graph));
}

// Far more streams than keep a workspace of their own, each destroyed while its scan runs.
TEST_F(OpsUse, WorkspacesPassFromStreamToStream) {
  const Ops ops(client());
  constexpr std::size_t n = 2000003;
  constexpr std::size_t streams = 400;
  const DeviceArray in(std::vector<int>(n, 1));
  const DeviceArray<int> sums(streams * n);
  for (std::size_t i = 0; i < streams; ++i)
    ops.inclusive_sum(in.data(), n - i, sums.data() + i * n, SideStream().get());
  check(cudaDeviceSynchronize());
  for (std::size_t i = 0; i < streams; ++i) {
    int last = 0;
    check(cudaMemcpy(&last, sums.data() + i * n + n - i - 1, sizeof last, cudaMemcpyDeviceToHost));
    ASSERT_EQ(last, n - i);
  }
}

// A stream that is destroyed finishes its work, and the next one may get its handle meanwhile.
TEST_F(OpsUse, ANewStreamRunsBesideADestroyedOne) {
  const Ops ops(client());
  std::deque<EveryCall> batches;
  for (unsigned seed = 0; seed < 4; ++seed) batches.emplace_back(300007, seed).queue(ops, nullptr);
  check(cudaDeviceSynchronize());
  for (const EveryCall& batch : batches) {
    const SideStream stream;
    for (int round = 0; round < 30; ++round) batch.queue(ops, stream.get());
  }
  check(cudaDeviceSynchronize());
  for (const EveryCall& batch : batches) batch.expect_right();
}

TEST_F(OpsUse, EqualLogitsGetEqualProbabilities) {
  const Ops ops(client());
  for (const std::size_t columns : {61U, 250U, 509U, 4099U}) {
    std::vector<float> logits(columns);
    for (std::size_t i = 0; i < columns; ++i)
      logits[i] = i % 2 == 0 ? 0.3F : std::sin(static_cast<float>(i)) * 9;
    const DeviceArray row(logits);
    ops.softmax(row.data(), 1, columns, row.data());
    const std::vector<float> got = row.read();
    for (std::size_t i = 2; i < columns; i += 2)
      ASSERT_EQ(got[i], got[0]) << i << " of " << columns;
  }
}

// Element i is i % 251. That does not divide 2^32, so an index that wraps finds another value.
constexpr const char* pattern_kernels = R"(
  #define FOR_EACH(i, n) \
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
  template <class T> __global__ void fill(T* out, size_t n) { FOR_EACH(i, n) out[i] = i % 251; }
  __global__ void check_sums(const unsigned* got, size_t n, unsigned* wrong) {
    FOR_EACH(i, n) if (got[i] != unsigned(i / 251 * 31375 + i % 251 * (i % 251 + 1) / 2)) *wrong = 1;
  }
  __global__ void check_nonzero(const int* got, size_t n, unsigned* wrong) {
    FOR_EACH(i, n) if (got[i] != i % 250 + 1) *wrong = 1;
  }
  __global__ void check_period(const float* got, size_t n, unsigned* wrong, const float* period) {
    FOR_EACH(i, n) if (!(fabsf(got[i] - period[i % 251]) <= 2e-3f * period[i % 251] + 1e-30f)) *wrong = 1;
  })";

class OpsOnHugeArrays : public GpuTest {
 protected:
  static constexpr std::size_t periods = std::size_t{4} * 4311001;
  static constexpr std::size_t n = 251 * periods;
  static constexpr std::size_t nonzero = 250 * periods;
  static_assert(nonzero > std::size_t{1} << 32U);

  void launch(const std::string& name, const auto&... arguments) {
    kernel(pattern_kernels, name).launch({.grid = 4096, .block = 256}, arguments...);
  }

  bool passes(const std::string& name, const void* got, std::size_t count, const auto&... more) {
    const DeviceArray wrong(std::vector{0U});
    launch(name, got, count, wrong.data(), more...);
    return wrong.read()[0] == 0;
  }

  void check_integers(const Ops& ops, int* values) {
    const DeviceArray<int> results(3);
    launch("fill<int>", values, n);
    ops.sum(values, n, results.data());
    const std::array extremes = {-7, 999};
    check(cudaMemcpy(values + n - 5000, extremes.data(), sizeof extremes, cudaMemcpyHostToDevice));
    ops.min(values, n, results.data() + 1);
    ops.max(values, n, results.data() + 2);
    EXPECT_EQ(results.read(), (std::vector{static_cast<int>(periods * 31375), -7, 999}));

    launch("fill<int>", values, n);
    ops.inclusive_sum(values, n, values);
    EXPECT_TRUE(passes("check_sums", values, n));

    const DeviceArray<std::uint8_t> bytes(n);
    const DeviceArray<std::uint64_t> counts(2);
    launch("fill<unsigned char>", bytes.data(), n);
    launch("fill<int>", values, n);
    ops.select(values, n, bytes.data(), values, counts.data());
    EXPECT_TRUE(passes("check_nonzero", values, nonzero));
    launch("fill<int>", values, n);
    ops.select(values, n, Compare::greater, 0, values, counts.data() + 1);
    EXPECT_TRUE(passes("check_nonzero", values, nonzero));
    EXPECT_EQ(counts.read(), std::vector<std::uint64_t>(2, nonzero));

    const DeviceArray<std::uint64_t> bins(251);
    ops.histogram(bytes.data(), n, bins.data(), 251);
    EXPECT_EQ(bins.read(), std::vector<std::uint64_t>(251, periods));
    check(cudaMemset(values, 0, n * sizeof(int)));
    ops.histogram(values, n, counts.data(), 2);
    EXPECT_EQ(counts.read(), (std::vector<std::uint64_t>{n, 0}));
  }

  void check_rows(const Ops& ops, float* values, Call call, std::size_t columns) {
    launch("fill<float>", values, n);
    if (call == Call::softmax) ops.softmax(values, n / columns, columns, values);
    if (call == Call::normalize) ops.normalize(values, n, 1e-12, values);
    if (call == Call::rms_norm)
      ops.rms_norm(values, n / columns, columns, nullptr, Problem::epsilon, values);

    Problem period{call, &f32, {}, 251};
    for (int i = 0; i < 251; ++i) period.in.push_back(i);
    const Exact repeats = static_cast<Exact>(columns) / 251;
    const Exact divisor = call == Call::normalize ? std::sqrt(repeats) : repeats;
    Values expected = answer_to(period).values;
    for (Exact& x : expected) x /= call == Call::rms_norm ? 1 : divisor;
    const DeviceArray on_device(std::vector<float>(expected.begin(), expected.end()));
    EXPECT_TRUE(passes("check_period", values, n, on_device.data()))
        << period.describe() << ", repeated to " << columns << " columns";
  }
};

TEST_F(OpsOnHugeArrays, EveryKernelTakesMoreThanTwoToThe32Elements) {
  std::size_t available = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&available, &total));
  if (available < 6 * n) GTEST_SKIP() << "It needs 26 GB of free device memory";

  const Ops ops(client());
  const DeviceArray<int> memory(n);
  check_integers(ops, memory.data());
  auto* const reals = reinterpret_cast<float*>(memory.data());
  check_rows(ops, reals, Call::normalize, n);
  for (const Call call : {Call::softmax, Call::rms_norm}) {
    for (const std::size_t columns : {std::size_t{4} * 251, n})
      check_rows(ops, reals, call, columns);
  }
}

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
