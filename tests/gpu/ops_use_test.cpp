// The built-in kernels as programs use them: back to back, at once and in graphs.

#include <cmath>
#include <deque>
#include <functional>
#include <thread>

#include "tests/gpu/ops_trial.hpp"

namespace kiln::test {
namespace {

std::vector<Problem> one_of_each_call(std::size_t columns, unsigned seed) {
  const std::size_t n = 3 * columns;
  return {{Call::inclusive_sum, &i32, i32.random(n, seed)},
          {Call::sum, &i64, i64.random(n, seed)},
          {Call::select_flagged, &f32, f32.random(n, seed), 0, whole_numbers(n, 0, 1, seed + 1)},
          {Call::normalize, &f32, f32.random(n, seed)},
          {Call::exclusive_sum, &f64, f64.random(n, seed)},
          {Call::max, &f32, f32.random(n, seed)},
          {Call::select_compared, &i64, i64.random(n, seed)},
          {Call::histogram, &u8, u8.random(n, seed), 256},
          {Call::softmax, &f16, f16.random(n, seed), columns},
          {Call::rms_norm, &bf16, bf16.random(n, seed), columns}};
}

/// One of each call, with arrays of its own.
class EveryCall {
 public:
  EveryCall(std::size_t columns, unsigned seed)
      : columns_(columns), problems_(one_of_each_call(columns, seed)) {
    for (const Problem& problem : problems_) trials_.emplace_back(problem, Placement{.in = seed});
  }

  /// New values in the same arrays.
  void refill(unsigned seed) {
    std::ranges::copy(one_of_each_call(columns_, seed), problems_.begin());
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
  for (const Words& without : {Words{}, Words{"dependent_launch"}}) {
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

// `fill` lets the next kernel start early and then dawdles, so a call that did not wait for it
// would read zeros, or have its result overwritten.
TEST_F(OpsUse, ACallWaitsForAKernelThatLetsItStartEarly) {
  SKIP_WITHOUT_GPU(90);
  const Ops ops(client());
  const Kernel fill = kernel(R"(__global__ void fill(char* to, const char* from, size_t bytes) {
    asm volatile("griddepcontrol.launch_dependents;");
    for (const long long start = clock64(); clock64() - start < 2000000;) {}
    for (size_t i = threadIdx.x; i < bytes; i += blockDim.x) to[i] = from[i];
  })");
  const SideStream stream;
  const auto fill_late = [&](void* to, const void* from, std::size_t bytes) {
    check(cudaMemsetAsync(to, 0, bytes, stream.get()));
    fill.launch({.grid = 1, .block = 256, .stream = stream.get()}, to, from, bytes);
  };

  for (const Problem& problem : one_of_each_call(5003, 0)) {
    const Trial source(problem);
    Trial trial(problem);
    trial.queue(ops, stream.get());  // Loading the kernel waits for the device.
    stream.wait();
    trial.reset();
    fill_late(trial.in(), source.in(), problem.in.size() * problem.type->size);
    trial.queue(ops, stream.get());
    stream.wait();
    EXPECT_TRUE(trial.gave(answer_to(problem)));

    fill_late(trial.out(), source.in(), sizeof(std::uint32_t));
    trial.queue(ops, stream.get());
    stream.wait();
    EXPECT_TRUE(trial.gave(answer_to(problem))) << "after a late write to its output";
  }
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

}  // namespace
}  // namespace kiln::test
