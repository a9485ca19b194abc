// What a launch asks for really happens on the device.

#include <cuda.h>

#include <numeric>
#include <thread>

#include "tests/gpu/gpu.hpp"

namespace kiln::test {
namespace {

using Launches = GpuTest;
using Ints = std::vector<int>;

constexpr const char* append =
    "__global__ void append(int* x, int digit) { *x = *x * 10 + digit; }";

// Each block gives its cluster's extent as three pairs of digits, and reads its neighbour's rank
// from that block's shared memory.
constexpr const char* cluster_probe = R"(
#ifndef FIXED
#define FIXED
#endif
__global__ void FIXED probe(int* extents, int* neighbours) {
  __shared__ int rank;
  rank = __clusterRelativeBlockRank();
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  const int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  extents[block] = __clusterDim().x * 10000 + __clusterDim().y * 100 + __clusterDim().z;
  neighbours[block] = *static_cast<int*>(__cluster_map_shared_rank(&rank, rank ^ 1)) ^ rank;
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
}
)";

void expect_clusters(const Kernel& probe, const LaunchConfig& config, int extent) {
  const std::size_t blocks = config.grid.count();
  const DeviceArray<int> extents(blocks);
  const DeviceArray<int> neighbours(blocks);
  probe.launch(config, extents.data(), neighbours.data());
  EXPECT_EQ(extents.read(), Ints(blocks, extent));
  EXPECT_EQ(neighbours.read(), Ints(blocks, 1));
}

TEST_F(Launches, ClusterDimensionsAreApplied) {
  SKIP_WITHOUT_GPU(90);
  const Kernel probe = kernel(cluster_probe);
  expect_clusters(probe, {.grid = 8, .block = 1, .cluster = 4}, 4'01'01);
  expect_clusters(probe, {.grid = {2, 8, 4}, .block = 1, .cluster = {1, 4, 2}}, 1'04'02);
}

TEST_F(Launches, AKernelsOwnClusterDimensionsNeedNoOption) {
  SKIP_WITHOUT_GPU(90);
  const Kernel probe = client().kernel(
      {.source = Source::text(cluster_probe), .defines = {"FIXED=__cluster_dims__(2, 2, 1)"}});
  expect_clusters(probe, {.grid = {4, 4}, .block = 1}, 2'02'01);
  EXPECT_GT(probe.occupancy({.block = 32}).resident_blocks, 0U);
}

TEST_F(Launches, ABlockSizeKernelRunsAsManyBlocksAsItsGridHas) {
  SKIP_WITHOUT_GPU(90);
  for (const std::string sizes : {"(64, 2, 1), (2, 1, 1)", "(64, 2, 1)"}) {
    const Kernel count =
        kernel("__block_size__(" + sizes + R"() __global__ void count(int* threads) {
      atomicAdd(threads, 1);
    })");
    const std::uint32_t most = count.occupancy().resident_blocks;
    const DeviceArray threads(Ints{0, 0});
    count.launch({.grid = {4, 3}}, threads.data());
    count.launch({.grid = most, .cooperative = true}, threads.data() + 1);
    EXPECT_EQ(threads.read(), (Ints{12 * 128, static_cast<int>(most) * 128})) << sizes;
  }
}

TEST_F(Launches, AClusterOfSixteenNeedsNoOptIn) {
  SKIP_WITHOUT_GPU(90);
  if (gpu_capability() >= 110) GTEST_SKIP() << "This GPU's clusters are smaller";
  expect_clusters(kernel(cluster_probe), {.grid = 32, .block = 1, .cluster = 16}, 16'01'01);
}

TEST_F(Launches, AClusterThatTheDeviceCannotHoldIsAnErrorThatSparesTheContext) {
  SKIP_WITHOUT_GPU(90);
  const Kernel probe = kernel(cluster_probe);
  EXPECT_ERROR(probe.launch({.grid = 64, .block = 1, .cluster = 64}, nullptr, nullptr), driver,
               "cluster of 64");
  expect_clusters(probe, {.grid = 2, .block = 1, .cluster = 2}, 2'01'01);
}

class SharedMemory : public GpuTest {
 protected:
  static std::size_t max_bytes() {
    int bytes = 0;
    check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    return static_cast<std::size_t>(bytes) - static_bytes;
  }

  // Reverses an array by way of shared memory.
  void expect_usable(std::size_t bytes) {
    const Kernel reverse = kernel(R"(
__global__ void reverse(int* data, int count) {
  __shared__ volatile int last[4];
  extern __shared__ int tile[];
  last[threadIdx.x % 4] = count - 1;
  for (int i = threadIdx.x; i < count; i += blockDim.x) tile[i] = data[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) data[i] = tile[last[i % 4] - i];
}
)");
    Ints values(bytes / sizeof(int));
    std::iota(values.begin(), values.end(), 0);
    const DeviceArray data(values);
    reverse.launch({.grid = 1, .block = 256, .shared_bytes = bytes}, data.data(),
                   static_cast<int>(values.size()));
    EXPECT_EQ(data.read(), Ints(values.rbegin(), values.rend()));
  }

 private:
  static constexpr std::size_t static_bytes = 16;
};

TEST_F(SharedMemory, TwoHundredKilobytesNeedNoOptIn) {
  constexpr std::size_t bytes = std::size_t{200} * 1024;
  if (max_bytes() < bytes) GTEST_SKIP() << "This GPU has less shared memory";
  expect_usable(bytes);
}

TEST_F(SharedMemory, AllThatTheDeviceHasIsUsableAndNoMore) {
  expect_usable(max_bytes());
  EXPECT_ERROR(expect_usable(max_bytes() + 1), invalid_launch, std::to_string(max_bytes()));
}

TEST_F(Launches, ASideStreamOrdersThemWithTheRuntimesWork) {
  const Kernel digit = kernel(append);
  const DeviceArray<int> number(1);
  const SideStream stream;

  check(cudaMemsetAsync(number.data(), 0, sizeof(int), stream.get()));
  for (const int i : {1, 2, 3})
    digit.launch({.grid = 1, .block = 1, .stream = stream.get()}, number.data(), i);
  stream.wait();

  EXPECT_EQ(number.read(), Ints{123});
}

TEST_F(Launches, AnotherThreadNeedsNoContextAndIsLeftWithNone) {
  const Kernel digit = kernel(append);
  const DeviceArray number(Ints{4});
  auto* const get_context = DRIVER_FUNCTION(cuCtxGetCurrent);
  CUcontext afterwards = nullptr;

  std::thread([&] {
    digit.launch({.grid = 1, .block = 1}, number.data(), 2);
    get_context(&afterwards);
  }).join();

  EXPECT_EQ(number.read(), Ints{42});
  EXPECT_EQ(afterwards, nullptr);
}

// Records what is queued on a stream, from construction to `replay`.
class Capture {
 public:
  explicit Capture(const SideStream& stream) : stream_(stream) {
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  }

  void replay(int times) const {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    check(cudaStreamEndCapture(stream_.get(), &graph));
    check(cudaGraphInstantiate(&runnable, graph));
    for (int i = 0; i < times; ++i) check(cudaGraphLaunch(runnable, stream_.get()));
    stream_.wait();
    check(cudaGraphExecDestroy(runnable));
    check(cudaGraphDestroy(graph));
  }

 private:
  const SideStream& stream_;
};

TEST_F(Launches, AreCapturedIntoAGraphEvenIfTheKernelIsFirstAskedForMeanwhile) {
  const DeviceArray number(Ints{0});
  const SideStream stream;

  const Capture capture(stream);
  for (const int i : {1, 2})
    kernel(append).launch({.grid = 1, .block = 1, .stream = stream.get()}, number.data(), i);
  capture.replay(3);

  EXPECT_EQ(number.read(), Ints{121212});
}

TEST_F(Launches, ACaptureSurvivesTheEndOfAnotherModule) {
  std::optional<Module> other = client().load({.source = Source::text(append)});
  std::ignore = other->kernel();
  const DeviceArray number(Ints{0});
  const SideStream stream;

  const Capture capture(stream);
  kernel(append).launch({.grid = 1, .block = 1, .stream = stream.get()}, number.data(), 7);
  other.reset();
  capture.replay(2);

  EXPECT_EQ(number.read(), Ints{77});
}

TEST_F(Launches, AGraphRunsAfterItsKernelAndModuleAreGone) {
  const DeviceArray number(Ints{0});
  const SideStream stream;

  const Capture capture(stream);
  client()
      .load({.source = Source::text(R"(
        __device__ int next = 1;
        __global__ void count(int* x) { *x = *x * 10 + next++; })")})
      .kernel()
      .launch({.grid = 1, .block = 1, .stream = stream.get()}, number.data());
  // This one may be put where the other's code and variables were.
  std::ignore = kernel("__device__ int other = 9; __global__ void k(int* x) { *x = other; }");
  capture.replay(3);

  EXPECT_EQ(number.read(), Ints{123});
}

// No block can count all the others unless the barrier holds.
class GridSync : public GpuTest {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(60); }

  Kernel census() {
    return kernel(R"(
#include <cooperative_groups.h>
__device__ __noinline__ void wait_for_all() { cooperative_groups::this_grid().sync(); }
__global__ void census(int* arrived, int* seen) {
  if (threadIdx.x == 0) atomicAdd(arrived, 1);
  wait_for_all();
  if (threadIdx.x == 0) seen[blockIdx.x] = atomicAdd(arrived, 0);
}
)");
  }

  void expect_all_blocks_meet(const LaunchConfig& config) {
    const DeviceArray arrived(Ints{0});
    const DeviceArray<int> seen(config.grid.x);
    census().launch(config, arrived.data(), seen.data());
    EXPECT_EQ(seen.read(), Ints(config.grid.x, static_cast<int>(config.grid.x)));
  }

  void expect_the_limit_is_named_and_runs(LaunchConfig config) {
    const std::uint32_t most = census().occupancy(config).resident_blocks;
    config.grid = most + std::max(config.cluster.x, 1U);
    EXPECT_ERROR(census().launch(config, nullptr, nullptr), invalid_launch,
                 "the largest grid that fits is " + std::to_string(most) + ".");
    config.grid = most;
    expect_all_blocks_meet(config);
  }
};

TEST_F(GridSync, NeedsNoOption) {
  expect_all_blocks_meet({.grid = 4, .block = 128});
}

// After one cooperative launch, a plain one in the same context can appear to work.
TEST_F(GridSync, NeedsNoOptionInAFreshProcess) {
  const Finished fresh =
      run({built("tests/gpu_tests"), "--gtest_filter=GridSync.NeedsNoOption", "--gtest_color=no"},
          {"GTEST_TOTAL_SHARDS=1", "GTEST_SHARD_INDEX=0"});
  EXPECT_EQ(fresh.status, 0) << fresh.out << fresh.err;
  EXPECT_SAYS(fresh.out, "[       OK ] GridSync.NeedsNoOption");
}

TEST_F(GridSync, AGridThatIsTooLargeGivesTheLargestThatFitsAndThatOneRuns) {
  expect_the_limit_is_named_and_runs({.block = 256});
  expect_the_limit_is_named_and_runs({.block = 64, .shared_bytes = 40000});
}

TEST_F(GridSync, TheLargestGridOfClustersRunsToo) {
  SKIP_WITHOUT_GPU(90);
  for (const int cluster : {2, 8}) {
    expect_the_limit_is_named_and_runs({.block = 32, .cluster = cluster});
    expect_the_limit_is_named_and_runs({.block = 1024, .cluster = cluster});
  }
}

TEST_F(GridSync, TheLargestGridOfAGreenContextRunsToo) {
  SKIP_WITHOUT_GPU(90);
  check(cudaFree(nullptr));
  CUdevResource whole{};
  CUdevResource part{};
  unsigned parts = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  const auto ok = [](CUresult result) { check(static_cast<cudaError_t>(result)); };
  ok(DRIVER_FUNCTION(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  ok(DRIVER_FUNCTION(cuDevSmResourceSplitByCount)(&part, &parts, &whole, nullptr, 0, 16));
  ok(DRIVER_FUNCTION(cuDevResourceGenerateDesc)(&description, &part, 1));
  ok(DRIVER_FUNCTION(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  ok(DRIVER_FUNCTION(cuCtxFromGreenCtx)(&context, green));
  ok(DRIVER_FUNCTION(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0));

  const auto expect_it_fills_the_part = [&](CUstream where) {
    const Kernel kernel = census();
    const Occupancy occupancy = kernel.occupancy({.block = 256, .stream = where});
    const std::uint32_t most = occupancy.resident_blocks;
    EXPECT_EQ(most, occupancy.blocks_per_multiprocessor * part.sm.smCount);
    const DeviceArray arrived(Ints{0});
    const DeviceArray<int> seen(most);
    kernel.launch({.grid = most, .block = 256, .stream = where}, arrived.data(), seen.data());
    check(cudaStreamSynchronize(where));
    EXPECT_EQ(seen.read(), Ints(most, static_cast<int>(most)));
  };
  expect_it_fills_the_part(stream);
  ok(DRIVER_FUNCTION(cuCtxPushCurrent)(context));
  expect_it_fills_the_part(nullptr);
  ok(DRIVER_FUNCTION(cuCtxPopCurrent)(&context));
  check(cudaStreamDestroy(stream));
  ok(DRIVER_FUNCTION(cuGreenCtxDestroy)(green));
}

TEST_F(GridSync, IsCapturedIntoAGraph) {
  const Kernel kernel = census();
  const DeviceArray arrived(Ints{0});
  const DeviceArray<int> seen(4);
  const SideStream stream;

  const Capture capture(stream);
  kernel.launch({.grid = 4, .block = 128, .stream = stream.get()}, arrived.data(), seen.data());
  capture.replay(2);

  EXPECT_EQ(seen.read(), Ints(4, 8));
}

// `produce` lets its successor start early and then dawdles, so `consume` reads poison unless its
// wait works. Each block of `consume` fetches a row, and writes out its neighbour's.
constexpr const char* tma_pipeline = R"(
constexpr int width = 64;
struct alignas(64) TensorMap { char opaque[128]; };

__global__ void produce(int* matrix) {
  asm volatile("griddepcontrol.launch_dependents;");
  for (const long long start = clock64(); clock64() - start < 2000000;) {}
  matrix[blockIdx.x * width + threadIdx.x] = blockIdx.x * width + threadIdx.x;
}

__global__ void consume(int* out, const __grid_constant__ TensorMap map) {
  __shared__ alignas(128) int row[width];
  __shared__ unsigned long long barrier;
  const unsigned row_address = __cvta_generic_to_shared(row);
  const unsigned barrier_address = __cvta_generic_to_shared(&barrier);
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if (threadIdx.x == 0) {
    asm volatile(
        "{ .reg .pred done;\n"
        "mbarrier.init.shared::cta.b64 [%1], 1;\n"
        "fence.proxy.async;\n"
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%1], %5;\n"
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%2, {%3, %4}], [%1];\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0;\n"
        "@!done bra again; }"
        :: "r"(row_address), "r"(barrier_address), "l"(&map), "r"(0), "r"(blockIdx.x),
           "n"(width * 4)
        : "memory");
  }
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
  const void* neighbour = __cluster_map_shared_rank(row, __clusterRelativeBlockRank() ^ 1);
  out[blockIdx.x * width + threadIdx.x] = static_cast<const int*>(neighbour)[threadIdx.x];
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
}
)";

TEST_F(Launches, ATmaKernelTakesATensorMapInAClusterWithDependentLaunch) {
  SKIP_WITHOUT_GPU(90);
  constexpr std::size_t width = 64;
  constexpr std::size_t rows = 8;
  const Module module = client().load({.source = Source::text(tma_pipeline)});
  const Kernel produce = module.kernel("produce");
  const Kernel consume = module.kernel("consume");
  const DeviceArray<int> matrix(rows * width);
  const DeviceArray<int> out(rows * width);
  const SideStream stream;

  CUtensorMap map{};
  const std::array<cuuint64_t, 2> extent = {width, rows};
  const cuuint64_t row_bytes = width * sizeof(int);
  const std::array<cuuint32_t, 2> box = {width, 1};
  const std::array<cuuint32_t, 2> steps = {1, 1};
  ASSERT_EQ(DRIVER_FUNCTION(cuTensorMapEncodeTiled)(
                &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix.data(), extent.data(), &row_bytes,
                box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
            CUDA_SUCCESS);

  produce.launch({.grid = rows, .block = width, .stream = stream.get()}, matrix.data());
  consume.launch({.grid = rows,
                  .block = width,
                  .cluster = 2,
                  .stream = stream.get(),
                  .dependent_launch = true},
                 out.data(), map);
  stream.wait();

  Ints expected(rows * width);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = static_cast<int>(i ^ width);
  EXPECT_EQ(out.read(), expected);
}

}  // namespace
}  // namespace kiln::test
