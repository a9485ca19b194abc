// What kiln::Ops asks of the daemon and the driver. tests/gpu checks its results.

#include <bit>
#include <filesystem>
#include <set>
#include <span>
#include <utility>

#include "tests/fake_driver/fake_gpu.hpp"
#include "tests/fake_driver/per_thread.hpp"

namespace kiln::test {
namespace {

constexpr std::size_t huge = std::size_t{1} << 40U;

// Device addresses, far enough apart for any array here. Nothing reads them.
template <class T>
T* array(std::uintptr_t number, std::uintptr_t offset_bytes = 0) {
  return reinterpret_cast<T*>((number << 48U) + offset_bytes);  // NOLINT(*-no-int-to-ptr)
}

int launches() {
  return machine().count("cuLaunchKernelEx");
}

struct Shape {
  unsigned grid;
  unsigned block;
  unsigned shared_bytes;
  unsigned cluster = 1;
  bool cooperative = false;
  bool dependent = false;
};

Shape last_shape() {
  const CUlaunchConfig& config = machine().last_launch.config;
  Shape shape{config.gridDimX, config.blockDimX, config.sharedMemBytes};
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      shape.cluster = attribute.value.clusterDim.x;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) shape.cooperative = true;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      shape.dependent = true;
  }
  return shape;
}

class OpsCalls : public FakeGpuTest {
 protected:
  float* const in = array<float>(1);
  float* const out = array<float>(2);
  std::uint64_t* const counts = array<std::uint64_t>(3);
  bool* const flags = array<bool>(4);
  std::int32_t* const values = array<std::int32_t>(5);

  template <class T>
  void make_every_call(const Ops& ops) const {
    T* const data = array<T>(1);  // NOLINT(*-const-correctness): only bytes are never written.
    if constexpr (std::is_signed_v<T>) {
      ops.sum(data, 9, array<T>(2));
      ops.min(data, 9, array<T>(2));
      ops.max(data, 9, array<T>(2));
      ops.inclusive_sum(data, 9, data);
      ops.exclusive_sum(data, 9, data);
      ops.select(data, 9, flags, data, counts);
      ops.select(data, 9, Compare::less, 0, data, counts);
    }
    if constexpr (std::is_floating_point_v<T>) ops.normalize(data, 9, 0, data);
    if constexpr (std::is_integral_v<T>) {
      ops.histogram(data, 9, counts, 4);
    } else {
      ops.softmax(data, 3, 3, data);
      ops.rms_norm(data, 3, 3, nullptr, 0, data);
    }
  }
};

#define EXPECT_BAD_CALL(call, ...) EXPECT_ERROR(ops.call, invalid_argument, __VA_ARGS__)

TEST_F(OpsCalls, ABadArgumentIsNamedAndNothingIsLaunched) {
  const Ops ops(client());
  float* const none = nullptr;
  std::uint64_t* const no_count = nullptr;
  auto* const odd = array<float>(2, 2);

  EXPECT_BAD_CALL(sum(none, 1, out), "Ops::sum: in is null");
  EXPECT_BAD_CALL(min(in, 0, none), "Ops::min: out is null");
  EXPECT_BAD_CALL(max(odd, 1, out), "Ops::max: in is not aligned");
  EXPECT_BAD_CALL(sum(in, SIZE_MAX, out), "in is longer than any device's memory");
  EXPECT_BAD_CALL(inclusive_sum(in, 9, in + 8), "Ops::inclusive_sum: out overlaps in");
  EXPECT_BAD_CALL(exclusive_sum(in + 8, 9, in), "Ops::exclusive_sum: out overlaps in");
  EXPECT_BAD_CALL(select(in, 9, static_cast<bool*>(nullptr), out, counts), "flags is null");
  EXPECT_BAD_CALL(select(in, 9, flags, in + 1, counts), "Ops::select: out overlaps in");
  EXPECT_BAD_CALL(select(in, 0, flags, out, no_count), "count is null");
  EXPECT_BAD_CALL(select(in, 9, flags, array<float>(4), counts), "out overlaps flags");
  EXPECT_BAD_CALL(select(in, 9, flags, out, array<long long>(1, 8)), "count lies within");
  EXPECT_BAD_CALL(select(in, 9, Compare::less, 0, out, array<std::uint64_t>(3, 4)),
                  "count is not aligned");
  EXPECT_BAD_CALL(histogram(values, 9, no_count, 4), "Ops::histogram: counts is null");
  EXPECT_BAD_CALL(histogram(array<std::int32_t>(3, 28), 9, counts, 4), "counts overlaps in");
  EXPECT_BAD_CALL(softmax(in, huge, huge, out), "Ops::softmax: rows times columns");
  EXPECT_BAD_CALL(softmax(in, 3, 3, in + 3), "out overlaps in");
  EXPECT_BAD_CALL(rms_norm(in, 3, 3, out + 8, 0, out), "Ops::rms_norm: out overlaps weights");
  EXPECT_BAD_CALL(rms_norm(in, 3, 3, array<float>(4, 1), 0, out), "weights is not aligned");
  EXPECT_BAD_CALL(normalize(in, 9, 0, odd), "Ops::normalize: out is not aligned");

  // With nothing to write, null is as good as any pointer.
  ops.inclusive_sum(none, 0, none);
  ops.softmax(none, 0, 5, none);
  ops.rms_norm(none, 5, 0, nullptr, 0, none);
  ops.normalize(none, 0, 0, none);
  ops.histogram(values, 9, no_count, 0);
  EXPECT_EQ(launches(), 0);

  ops.inclusive_sum(in, 9, in + 9);
  EXPECT_EQ(launches(), 1) << "arrays that only touch do not overlap";
}

TEST_F(OpsCalls, ItWorksInItsOwnContextWhicheverIsCurrent) {
  install({90, 75});
  const CUctx_st* const own = use_device(0);
  const Ops ops(client());

  CUctx_st* const other = use_device(1);
  ops.sum(in, 9, out, array<CUstream_st>(6));
  EXPECT_EQ(machine().last_launch.context, own);
  for (const CUmod_st& module : machine().modules) EXPECT_EQ(module.context, own);
  EXPECT_EQ(fake::context_stack(), std::vector{other});
}

TEST_F(OpsCalls, WorkThatMayOverlapNeverSharesAWorkspace) {
  const Ops ops(client());
  machine().arguments.assign(4, std::string(sizeof(void*), 0));
  const auto workspace_of = [&](std::uintptr_t stream) {
    ops.sum(in, 9, out, array<CUstream_st>(stream));
    return machine().arguments.back();
  };

  std::set<std::string> seen = {workspace_of(6), workspace_of(6)};
  EXPECT_EQ(seen.size(), 1);
  EXPECT_TRUE(seen.insert(workspace_of(7)).second) << "another stream";
  ++machine().stream_epoch;
  EXPECT_TRUE(seen.insert(workspace_of(6)).second) << "a new stream with an old one's handle";
  for (machine().capture = 1; machine().capture < 3; ++machine().capture) {
    EXPECT_TRUE(seen.insert(workspace_of(6)).second) << "a capture";
    EXPECT_TRUE(seen.insert(workspace_of(7)).second) << "a branch of the capture";
    EXPECT_FALSE(seen.insert(workspace_of(6)).second);
  }
}

TEST_F(OpsCalls, ANullStreamIsTheDefaultThatEachFileWasCompiledFor) {
  const Ops ops(client());
  const Kernel idle = client().kernel(request());
  machine().logs_queue = true;
  per_thread::launch(idle);
  per_thread::launch_pointers(idle);
  per_thread::sum(ops, in, out);
  EXPECT_EQ(std::exchange(machine().queued, {}), Words(3, "launch 2"));
  idle.launch({.grid = 1, .block = 1});
  idle.launch_pointers({.grid = 1, .block = 1}, nullptr);
  ops.sum(in, 1, out);
  EXPECT_EQ(machine().queued, Words(3, "launch 0"));
}

TEST_F(OpsCalls, AWorkspacePassesToANewStreamOnlyOnceItsWorkHasEnded) {
  const Ops ops(client());
  machine().arguments.assign(4, std::string(sizeof(void*), 0));
  const auto workspaces_of_new_streams = [&](int streams) {
    std::set<std::string> seen;
    for (int i = 0; i < streams; ++i) {
      ++machine().stream_epoch;
      ops.sum(in, 9, out, array<CUstream_st>(6));
      seen.insert(machine().arguments.back());
    }
    return seen.size();
  };
  EXPECT_EQ(workspaces_of_new_streams(64), 64);
  EXPECT_EQ(machine().events, 0);
  EXPECT_EQ(workspaces_of_new_streams(1000), 1);
  machine().is_busy = true;
  EXPECT_EQ(workspaces_of_new_streams(5), 5);
  machine().is_busy = false;
  const int modules = machine().loaded_modules();
  EXPECT_LE(workspaces_of_new_streams(1000), 5);
  EXPECT_EQ(machine().loaded_modules(), modules);

  machine().failures["cuEventRecordWithFlags"] = CUDA_ERROR_OUT_OF_MEMORY;
  EXPECT_ERROR(workspaces_of_new_streams(1), driver, "order the uses of a workspace");
  EXPECT_EQ(machine().loaded_modules(), modules - 1) << "its last use is unknown";
}

TEST_F(OpsCalls, AGraphOwnsItsWorkspaceAndItsInstancesTakeTurns) {
  std::optional<Ops> ops(client());
  ops->sum(in, 9, out);
  ops->softmax(in, 3, 3, out);
  const int modules = machine().loaded_modules();
  auto* const stream = array<CUstream_st>(0, 7);
  for (machine().capture = 1; machine().capture <= 300; ++machine().capture) {
    ops->sum(in, 9, out, stream);
    machine().destroy_graph(machine().capture);
  }
  EXPECT_EQ(machine().loaded_modules(), modules + 1);
  EXPECT_EQ(machine().events, 1);

  machine().logs_queue = true;
  ops->sum(in, 9, out, stream);
  ops->sum(in, 9, out, stream);
  ops->softmax(in, 3, 3, out, stream);
  EXPECT_EQ(std::exchange(machine().queued, {}),
            (Words{"wait 7 as a node", "launch 7", "launch 7", "launch 7"}));
  EXPECT_EQ(machine().graphs.at(machine().capture).before_record, std::set<std::size_t>{2});
  EXPECT_EQ(machine().graphs.at(machine().capture).objects.size(), 1);
  ++machine().capture;
  machine().clones_graphs = false;
  ops->sum(in, 9, out, stream);
  EXPECT_EQ(machine().queued, Words{"launch 7"}) << "a conditional node's body can hold no event";

  ops.reset();
  EXPECT_EQ(machine().loaded_modules(), modules + 1) << "two graphs' workspaces, and no stream's";
}

TEST_F(OpsCalls, WorkThatWasQueuedBeforeAFailureStillHoldsItsWorkspace) {
  const Kernel kernel = client().kernel(request("__device__ int n; __global__ void k() { ++n; }"));
  const Workspaces workspaces(kernel, "n");
  auto* const stream = array<CUstream_st>(0, 7);
  machine().capture = 1;
  for (const int good_launches : {1, 0}) {
    const auto queue = [&](void* /*address*/) {
      if (good_launches > 0) kernel.launch({.grid = 1, .block = 1, .stream = stream});
      kernel.launch({.grid = {}, .block = 1, .stream = stream});
    };
    EXPECT_ERROR(workspaces.use(stream, queue), invalid_launch, "no grid");
    EXPECT_EQ(machine().graphs.at(1).before_record, std::set<std::size_t>{1});
  }
}

TEST_F(OpsCalls, ABundleOfAllTheBuiltinsServesEveryCall) {
  const TempDir dir;
  const Finished made = daemon().kiln({"warm", "--all", "--target=sm_90a", "-o", dir.path("all")});
  ASSERT_EQ(made.status, 0) << made.err;
  const Daemon serving({"--bundle", dir.path("all"), "--no-compile", "--no-toolkit-search"},
                       {"KILN_TOOLKIT="});
  const Client bundled = serving.client();
  const Ops ops(bundled);

  make_every_call<float>(ops);
  make_every_call<double>(ops);
  make_every_call<__half>(ops);
  make_every_call<__nv_bfloat16>(ops);
  make_every_call<std::uint8_t>(ops);
  make_every_call<std::int32_t>(ops);
  make_every_call<std::int64_t>(ops);
  EXPECT_EQ(launches(), 46);
  EXPECT_EQ(serving.stats().compiles, 0);
}

TEST_F(OpsCalls, ShapesFitASmallDeviceOfAnyAge) {
  constexpr unsigned resident_threads = fake::multiprocessors * fake::threads_per_multiprocessor;
  for (const int gpu : {52, 61, 90}) {
    SCOPED_TRACE(gpu);
    install({gpu});
    const Ops ops(client());

    for (const std::size_t n : {std::size_t{1}, huge}) {
      const auto expect_one_block_or_a_full_device = [&] {
        const Shape shape = last_shape();
        EXPECT_EQ(shape.grid, n == 1 ? 1 : resident_threads / shape.block);
      };
      ops.sum(in, n, out);
      expect_one_block_or_a_full_device();
      ops.inclusive_sum(in, n, out);
      expect_one_block_or_a_full_device();
      const int before = launches();
      ops.normalize(in, n, 0, out);
      expect_one_block_or_a_full_device();
      EXPECT_EQ(launches() - before, gpu == 61 ? 1 : 2);
      EXPECT_EQ(last_shape().cooperative, gpu == 61);
    }

    for (const std::size_t bins : {1U, 25600U, 25601U, 400000U, 100000000U}) {
      ops.histogram(values, huge, counts, bins);
      EXPECT_LE(last_shape().shared_bytes, fake::shared_bytes_with_opt_in) << bins;
      EXPECT_LT(huge / last_shape().grid, std::size_t{1} << 32U) << "a block counts in 32 bits";
    }

    ops.softmax(in, huge, 1, out);
    EXPECT_EQ(last_shape().grid, INT32_MAX);
    EXPECT_EQ(last_shape().block % 32, 0);
    EXPECT_EQ(last_shape().cluster, 1);
    ops.softmax(in, 3, 1000003, out);
    EXPECT_EQ(last_shape().cluster > 1, gpu >= 90);
    EXPECT_EQ(last_shape().grid, 3 * last_shape().cluster);
  }
}

TEST_F(OpsCalls, ACallIsADependentLaunchUnlessItIsCapturedOrItsCodeCannotWait) {
  auto* const stream = array<CUstream_st>(0, 7);
  const Ops ops(client());
  ops.softmax(in, 3, 3, out, stream);
  EXPECT_TRUE(last_shape().dependent);

  Ops(client(), {.without = {"dependent_launch"}}).softmax(in, 3, 3, out, stream);
  EXPECT_FALSE(last_shape().dependent);

  machine().capture = 1;
  ops.softmax(in, 3, 3, out, stream);
  EXPECT_FALSE(last_shape().dependent);
  ops.normalize(in, 9, 0, out, stream);
  EXPECT_TRUE(last_shape().cooperative) << "which beats two plain launches";
}

// The built-in kernels are the daemon's, and those of release 0.1 do not wait.
TEST_F(OpsCalls, CodeThatNeverWaitsGetsNoDependentLaunch) {
  namespace fs = std::filesystem;
  const TempDir tree;
  fs::create_directory(tree.path("lib"));
  for (const char* part : {"bin", "lib/kiln", "share"})
    fs::copy(built(part), tree.path(part),
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  fs::remove(tree.path("share/kiln/library/stream_order.cuh"));
  tree.write("share/kiln/library/stream_order.cuh",
             "#pragma once\n__device__ inline void wait_for_earlier_kernel() {}\n");
  const Daemon older({}, {}, tree.path("bin/kilnd"));
  const Client own = older.client();
  const Ops ops(own);

  ops.softmax(in, 3, 3, out);
  EXPECT_FALSE(last_shape().dependent);
  ops.histogram(values, 0, counts, 4);
  EXPECT_FALSE(last_shape().dependent) << "the kernel that clears the counts";
  ops.normalize(in, 9, 0, out);
  EXPECT_FALSE(last_shape().dependent);
  EXPECT_TRUE(last_shape().cooperative);
}

TEST_F(OpsCalls, ALaunchThatTheDriverRefusesIsTriedWithSmallerClusters) {
  const Ops ops(client());
  ops.softmax(in, 3, 1000003, out);
  const unsigned cluster = last_shape().cluster;
  ASSERT_GT(cluster, 1);
  machine().failures["cuLaunchKernelEx"] = CUDA_ERROR_INVALID_CLUSTER_SIZE;
  EXPECT_ERROR(ops.softmax(in, 3, 1000003, out), driver, "a block of 1024");
  EXPECT_EQ(launches(), 1 + std::bit_width(cluster));
}

TEST_F(OpsCalls, ADeviceThatHoldsNoClusterGetsPlainBlocks) {
  machine().failures["cuOccupancyMaxActiveClusters"] = CUDA_ERROR_INVALID_CLUSTER_SIZE;
  Ops(client()).softmax(in, 3, 1000003, out);
  EXPECT_EQ(last_shape().cluster, 1);
  EXPECT_EQ(last_shape().grid, 3);
}

TEST_F(OpsCalls, ADeviceWithNoCooperativeLaunchNormalizesInTwo) {
  machine().launches_cooperatively = false;
  Ops(client(), {.without = {"dependent_launch"}}).normalize(in, 9, 0, out);
  EXPECT_EQ(launches(), 2);
  EXPECT_FALSE(last_shape().cooperative);
}

}  // namespace
}  // namespace kiln::test
