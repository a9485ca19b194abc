// The <kiln/…> device primitives against a host reference, on each native path and each fallback.
//
// CUDA 13 cannot compile for the oldest targets. Where it is the only toolchain, KILN_TEST_PTX_DIR
// can name a folder of PTX that was made elsewhere from the same sources:
//   kiln compile tests/gpu/primitives.cu --target compute_52 -o FOLDER/compute_52.ptx

#include <cuda.h>

#include <cstdlib>
#include <filesystem>
#include <random>

#include "tests/gpu/gpu.hpp"
#include "tests/gpu/primitives_reference.hpp"

namespace kiln::test {
namespace {

using reference::Scope;
using reference::Word;

struct Primitive {
  std::string kernel;
  reference::Rows (*expected)(const reference::Launch&);
};

const std::vector<Primitive> primitives = {
    {"lane_masks", reference::lane_masks},
    {"matches", reference::matches},
    {"warp_reductions", reference::reductions<Scope::warp>},
    {"block_reductions", reference::reductions<Scope::block>},
    {"cluster_reductions", reference::reductions<Scope::cluster>},
    {"warp_scans", reference::scans<Scope::warp>},
    {"block_scans", reference::scans<Scope::block>},
    {"contended_atomics", reference::contended_atomics},
    {"rounded_atomics", reference::rounded_atomics},
    {"dot_products", reference::dot_products},
    {"copies", reference::copies},
    {"cluster_peers", reference::cluster_peers},
    {"grid_rounds", reference::grid_rounds},
};

// Lone threads, whole and partial warps, a last warp of one lane, and a cluster with more blocks
// than a warp has lanes.
const std::vector<LaunchConfig> shapes = {
    {.grid = 8, .block = 1, .cluster = 8},
    {.grid = {4, 2, 3}, .block = 7, .cluster = 4},
    {.grid = 6, .block = 32, .cluster = 3},
    {.grid = 64, .block = 33, .cluster = 2},
    {.grid = {2, 2}, .block = {5, 3, 7}, .cluster = 1},
    {.grid = 4, .block = {16, 16}, .cluster = 4},
    {.grid = 2, .block = 993, .cluster = 2},
    {.grid = 2, .block = 1024, .cluster = 2},
};

/// primitives.cu on the GPU.
struct Loaded {
  std::function<void(const std::string& kernel, const LaunchConfig&, void** arguments)> launch;
  bool has_clusters = false;
  bool has_grid_sync = false;
};

Loaded load(const Artifact& artifact) {
  const auto has = [&](const char* feature) {
    return std::ranges::count(artifact.features(), feature) != 0;
  };
  // No launch asks to be cooperative: Kiln must see that for itself.
  const auto launch = [module = Module(artifact)](const std::string& kernel,
                                                  const LaunchConfig& shape, void** arguments) {
    module.kernel(kernel).launch_pointers(shape, arguments);
  };
  return {launch, has("clusters"), has("grid_sync")};
}

void check_driver(CUresult status) {
  if (status != CUDA_SUCCESS) throw std::runtime_error("Driver error " + std::to_string(status));
}

/// For targets without clusters.
Loaded load_with_the_driver(const std::string& ptx) {
  check(cudaSetDevice(0));
  CUmodule handle = nullptr;
  check_driver(DRIVER_FUNCTION(cuModuleLoadData)(&handle, ptx.c_str()));
  const std::shared_ptr<CUmod_st> module(handle, DRIVER_FUNCTION(cuModuleUnload));

  const auto launch = [module](const std::string& kernel, const LaunchConfig& shape,
                               void** arguments) {
    CUfunction function = nullptr;
    check_driver(DRIVER_FUNCTION(cuModuleGetFunction)(&function, module.get(), kernel.c_str()));
    // Only `grid_rounds` needs it, but every shape is small enough.
    check_driver(DRIVER_FUNCTION(cuLaunchCooperativeKernel)(
        function, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y,
        shape.block.z, 0, nullptr, arguments));
  };
  return {launch, false, ptx.find("grid_rounds") != std::string::npos};
}

::testing::AssertionResult matches_reference(const Loaded& loaded, const Primitive& primitive,
                                             LaunchConfig shape) {
  if (!loaded.has_clusters || !primitive.kernel.starts_with("cluster_")) shape.cluster = {};
  reference::Launch launch = {
      shape.grid.count(), shape.block.count(), std::max(shape.cluster.x, 1U), {}};
  const std::size_t threads = launch.threads();
  launch.words.resize(2 * threads);
  std::ranges::generate(launch.words, std::mt19937_64(threads));
  reference::Rows expected = primitive.expected(launch);
  expected.emplace_back(threads, ~Word{0});  // One more row, which must stay unwritten.

  const DeviceArray in(launch.words);
  const DeviceArray<Word> out(expected.size() * threads);
  const DeviceArray scratch(std::vector<Word>(4 * threads));
  std::array pointers = {in.data(), out.data(), scratch.data()};
  std::array<void*, 3> arguments = {};
  std::ranges::transform(pointers, arguments.begin(),
                         [](Word*& pointer) { return static_cast<void*>(&pointer); });
  loaded.launch(primitive.kernel, shape, arguments.data());

  const std::vector<Word> results = out.read();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Word wanted = expected[i / threads][i % threads];
    if (results[i] == wanted) continue;
    return ::testing::AssertionFailure()
           << primitive.kernel << ", in blocks of " << launch.block_size << ": row " << i / threads
           << " of thread " << i % threads << " is " << results[i] << ", not " << wanted;
  }
  return ::testing::AssertionSuccess();
}

void expect_all_match(const Loaded& loaded) {
  for (const Primitive& primitive : primitives) {
    if (primitive.kernel == "grid_rounds" && !loaded.has_grid_sync) continue;
    for (const LaunchConfig& shape : shapes) {
      EXPECT_TRUE(matches_reference(loaded, primitive, shape));
    }
  }
}

Source source() {
  return Source::file(built("tests/primitives.cu"));
}

const Words features = {"warp_match", "warp_reduce", "fp64_atomics", "fp16",
                        "dp4a",       "async_copy",  "clusters",     "grid_sync"};

using Primitives = GpuTest;

TEST_F(Primitives, MatchTheHostWithEveryFeatureOn) {
  expect_all_match(load(client().compile({.source = source()})));
}

TEST_F(Primitives, MatchTheHostWithEveryFeatureOff) {
  expect_all_match(load(client().compile({.source = source(), .without = features})));
}

TEST_F(Primitives, GridSyncAlternatesWithThatOfCooperativeGroups) {
  SKIP_WITHOUT_GPU(60);
  const Kernel relay = kernel(R"(
    #include <cooperative_groups.h>
    #include <kiln/grid.cuh>
    __global__ void relay(unsigned* counts) {
      for (unsigned turn = 0; turn < gridDim.x; ++turn) {
        if (blockIdx.x == turn && threadIdx.x == 0) counts[turn + 1] = counts[turn] + 1;
        turn % 3 == 0 ? cooperative_groups::this_grid().sync() : kiln::grid_sync();
      }
    })");
  constexpr unsigned blocks = 32;
  const DeviceArray counts(std::vector<unsigned>(blocks + 1));

  relay.launch({.grid = blocks, .block = 40}, counts.data());

  EXPECT_EQ(counts.read().back(), blocks);
}

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest's way to give a fixture a parameter.
class PrimitivesWithout : public GpuTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(PrimitivesWithout, MatchTheHost) {
  expect_all_match(load(client().compile({.source = source(), .without = {GetParam()}})));
}

INSTANTIATE_TEST_SUITE_P(, PrimitivesWithout, ::testing::ValuesIn(features),
                         [](const auto& feature) { return feature.param; });

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest's way to give a fixture a parameter.
class PrimitivesAsPtx : public GpuTest, public ::testing::WithParamInterface<int> {};

TEST_P(PrimitivesAsPtx, MatchTheHost) {
  SKIP_WITHOUT_GPU(GetParam());
  const std::string target = "compute_" + std::to_string(GetParam());
  try {
    expect_all_match(load(client().compile({.source = source(), .target = target})));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported_target) throw;
    const char* folder = std::getenv("KILN_TEST_PTX_DIR");
    if (folder == nullptr) {
      GTEST_SKIP() << error.what() << " Or set KILN_TEST_PTX_DIR to a folder that holds " << target
                   << ".ptx.";
    }
    const std::string file = std::string(folder) + '/' + target + ".ptx";
    ASSERT_TRUE(std::filesystem::exists(file)) << file << " is missing. " << error.what();
    expect_all_match(load_with_the_driver(read_text(file)));
  }
}

INSTANTIATE_TEST_SUITE_P(, PrimitivesAsPtx, ::testing::Values(52, 61, 75, 80),
                         [](const auto& sm) { return "compute_" + std::to_string(sm.param); });

}  // namespace
}  // namespace kiln::test
