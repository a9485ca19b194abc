// Linked code on the device, against the host and against the whole program.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "base/text.hpp"
#include "tests/gpu/gpu.hpp"
#include "tests/support/linking.hpp"

namespace kiln::test {
namespace {

// One in eight is a denormal.
std::vector<float> random_floats(std::size_t count) {
  std::mt19937 random(7);  // NOLINT(cert-msc*,*-generator-seed): the same on every run.
  std::vector<float> values(count);
  for (float& value : values) {
    value = std::ldexp(std::uniform_real_distribution<float>(-1, 1)(random),
                       random() % 8 == 0 ? -130 : 3);
  }
  return values;
}

std::vector<std::uint32_t> bits_of(const DeviceArray<float>& array) {
  std::vector<std::uint32_t> bits;
  for (const float value : array.read()) bits.push_back(std::bit_cast<std::uint32_t>(value));
  return bits;
}

class Linked : public GpuTest {
 protected:
  static constexpr int blocks = 8;
  static constexpr int keys_per_block = 512;

  static std::string sort_source() { return read_text(built("examples/sort.cu")); }

  std::vector<std::uint32_t> sorted_by(const Request& request) {
    const DeviceArray<float> keys(random_floats(std::size_t{blocks} * keys_per_block));
    client().kernel(request).launch({.grid = blocks, .block = 128}, keys.data());
    return bits_of(keys);
  }

  // Each way to link the same files.
  static std::vector<Request> ways_of(const Request& request) {
    std::vector<Request> ways(4, request);
    ways[1].lto = false;
    ways[2].compiler = "nvcc";
    ways[3].flags = {"-G"};
    return ways;
  }

  static std::string way_of(const Request& request) {
    return concat(request.compiler, request.lto ? " " : " no LTO ", join(request.flags, " "));
  }
};

TEST_F(Linked, ABlockSortWithAnotherFilesComparisonMatchesTheHost) {
  std::vector<float> expected = random_floats(std::size_t{blocks} * keys_per_block);
  for (auto block = expected.begin(); block != expected.end(); block += keys_per_block)
    std::stable_sort(block, block + keys_per_block,
                     [](float a, float b) { return std::abs(a) > std::abs(b); });
  const Source comparison =
      Source::text("__device__ bool before(float a, float b) { return fabsf(a) > fabsf(b); }");
  for (const Request& request :
       ways_of({.source = Source::text(sort_source()), .link = {comparison}}))
    EXPECT_EQ(sorted_by(request), bits_of(DeviceArray<float>(expected))) << way_of(request);
}

TEST_F(Linked, GivesTheWholeProgramsBitsUnderEachFloatingPointFlag) {
  const std::string comparison =
      arithmetic_function +
      "\n__device__ bool before(float a, float b) { return mix(a, 3) < mix(b, 3); }";
  const DeviceArray<float> in(random_floats(2048));
  const auto computed_by = [&](const Request& request) {
    const DeviceArray<float> out(2048);
    client().kernel(request).launch({.grid = 1, .block = 1024}, in.data(), out.data());
    return bits_of(out);
  };
  std::set<std::vector<std::uint32_t>> distinct;
  for (const Words& flags : floating_point_flags) {
    SCOPED_TRACE(join(flags, " "));
    EXPECT_EQ(sorted_by({.source = Source::text(sort_source()),
                         .flags = flags,
                         .link = {Source::text(comparison)}}),
              sorted_by({.source = Source::text(sort_source() + comparison), .flags = flags}));
    const auto whole = computed_by(
        {.source = Source::text(arithmetic_kernel + arithmetic_function), .flags = flags});
    EXPECT_EQ(computed_by({.source = Source::text(arithmetic_kernel),
                           .flags = flags,
                           .link = {Source::text(arithmetic_function)}}),
              whole);
    distinct.insert(whole);
  }
  EXPECT_EQ(distinct.size(), floating_point_flags.size());
}

TEST_F(Linked, ThreeFilesShareTheVariablesThatTheHostWrites) {
  const Request three{
      .source = Source::text(R"(
        #include <cuda/std/limits>
        __device__ int weigh(int);
        static __device__ int offset = 1;
        __global__ void k(int* io) { io[threadIdx.x] = weigh(io[threadIdx.x]) + offset; })"),
      .link = {
          Source::text(R"(
        extern __constant__ int weights[4];
        extern __device__ unsigned calls;
        __device__ int weigh(int x) { atomicAdd(&calls, 1); return x * weights[x % 4] + (sin(x * 1e30) > 2); })"),
          Source::text("__constant__ int weights[4] = {1, 1, 1, 1};\n__device__ unsigned calls;")}};
  const std::array<int, 4> weights = {2, 3, 5, 7};
  std::vector<int> input(64);
  std::iota(input.begin(), input.end(), 0);
  std::vector<int> expected = input;
  for (int& x : expected) x = x * weights.at(static_cast<std::size_t>(x % 4)) + 1000;

  for (const Request& request : ways_of(three)) {
    const Module module = client().load(request);
    module.write("weights", weights);
    module.write("offset", 1000);
    const DeviceArray<int> io(input);
    module.kernel("k").launch({.grid = 1, .block = 64}, io.data());
    EXPECT_EQ(io.read(), expected) << way_of(request);
    EXPECT_EQ(module.read<unsigned>("calls"), 64) << way_of(request);
  }
}

TEST_F(Linked, ASourceAndMachineCodeShareFunctionsAndVariables) {
  const std::string counter = "inline __device__ int& count() { static int n; return n; }\n";
  const Artifact writer = client().compile({.source = Source::text(counter + R"(
    __device__ int triple(int);
    __global__ void store(int* p) { count() = triple(*p); })"),
                                            .emit = "relocatable"});
  const Request reader{.source = Source::text(counter + R"(
    __device__ int triple(int x) { return x * 3; }
    __global__ void fetch(int* p) { *p = count() + 1; })"),
                       .link = {Source::object(std::string(writer.code()))}};
  for (const Request& request : ways_of(reader)) {
    const Module module = client().load(request);
    const DeviceArray<int> io(std::vector{5});
    for (const char* name : {"store", "fetch"})
      module.kernel(name).launch({.grid = 1, .block = 1}, io.data());
    EXPECT_EQ(io.read(), std::vector{16}) << way_of(request);
  }
}

TEST_F(Linked, AParentKernelLaunchesItsChildren) {
  const Request family{.source = Source::text(R"(
    #include <cuda/std/limits>
    __global__ void child(int* row, int number) { row[threadIdx.x] = 100 * number + threadIdx.x; }
    __global__ void parent(int* rows) { child<<<1, 16>>>(rows + 16 * threadIdx.x, threadIdx.x); })"),
                       .kernels = {"parent"}};
  std::vector<int> expected(64);
  for (int i = 0; int& value : expected) value = 100 * (i / 16) + i % 16, ++i;
  for (const Request& request : ways_of(family)) {
    const DeviceArray<int> rows(64);
    client().kernel(request).launch({.grid = 1, .block = 4}, rows.data());
    EXPECT_EQ(rows.read(), expected) << way_of(request);
  }
}

TEST_F(Linked, AGridSyncInAnotherFileRunsWithAPlainLaunch) {
  SKIP_WITHOUT_GPU(70);
  const Source sync = Source::text(
      "#include <cooperative_groups.h>\n__device__ void sync() { "
      "cooperative_groups::this_grid().sync(); }");
  const Request request{.source = Source::text(R"(
    __device__ void sync();
    __global__ void k(int* io) { io[blockIdx.x] = blockIdx.x; sync(); io[gridDim.x + blockIdx.x] = io[gridDim.x - 1 - blockIdx.x]; })"),
                        .link = {sync}};
  std::vector<Request> ways = ways_of(request);
  ways.emplace_back(request).link = {Source::object(
      std::string(client().compile({.source = sync, .emit = "relocatable"}).code()))};
  for (const Request& way : ways) {
    const DeviceArray<int> io(8);
    client().kernel(way).launch({.grid = 4, .block = 1}, io.data());
    EXPECT_EQ(io.read(), (std::vector{0, 1, 2, 3, 3, 2, 1, 0})) << way_of(way);
  }
  EXPECT_ERROR(client().kernel({.source = request.source, .emit = "ltoir"}), invalid_argument,
               "An object cannot be loaded");
}

}  // namespace
}  // namespace kiln::test
