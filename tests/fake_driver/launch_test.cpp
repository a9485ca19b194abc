// What a launch sends to the driver, and what it refuses to send.

#include <span>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "base/text.hpp"
#include "tests/fake_driver/allocations.hpp"
#include "tests/fake_driver/fake_gpu.hpp"

namespace kiln::test {
namespace {

// Reading these registers is how cooperative groups find the grid's barrier; it spares the header.
constexpr const char* syncs_grid = R"(
  __global__ void syncs() {
    unsigned high, low;
    asm volatile("mov.u32 %0, %%envreg1;" : "=r"(high));
    asm volatile("mov.u32 %0, %%envreg2;" : "=r"(low));
    atomicAdd(reinterpret_cast<unsigned*>(1ULL * high << 32 | low) + 1, 1);
  })";

std::string show(unsigned x, unsigned y, unsigned z) {
  return y == 1 && z == 1 ? concat(x) : concat(x, "x", y, "x", z);
}

std::string show(const CUlaunchAttribute& attribute) {
  const CUlaunchAttributeValue& value = attribute.value;
  switch (attribute.id) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      return "cluster=" + show(value.clusterDim.x, value.clusterDim.y, value.clusterDim.z);
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: return concat("cooperative=", value.cooperative);
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
      return concat("dependent=", value.programmaticStreamSerializationAllowed);
    case CU_LAUNCH_ATTRIBUTE_PRIORITY: return concat("priority=", value.priority);
    default: return concat("attribute ", static_cast<int>(attribute.id));
  }
}

/// Launches, and tells what the driver got: "<4, 32, 0> cluster=2".
template <class... Arguments>
std::string sent(const Kernel& kernel, const LaunchConfig& config, const Arguments&... arguments) {
  machine().last_launch = {};
  kernel.launch(config, arguments...);
  const CUlaunchConfig& got = machine().last_launch.config;
  std::string text =
      concat("<", show(got.gridDimX, got.gridDimY, got.gridDimZ), ", ",
             show(got.blockDimX, got.blockDimY, got.blockDimZ), ", ", got.sharedMemBytes, ">");
  for (const CUlaunchAttribute& attribute : std::span(got.attrs, got.numAttrs))
    text += " " + show(attribute);
  return text;
}

::testing::AssertionResult refuses(const Kernel& kernel, const LaunchConfig& config,
                                   std::string_view reason, auto... arguments) {
  const int before = machine().count("cuLaunchKernelEx");
  auto result = throws([&] { kernel.launch(config, arguments...); }, ErrorCode::invalid_launch,
                       {"Cannot launch " + kernel.info().name + ": ", reason});
  if (machine().count("cuLaunchKernelEx") == before) return result;
  return ::testing::AssertionFailure() << "the launch reached the driver";
}

#define EXPECT_REFUSED(...) EXPECT_TRUE(refuses(__VA_ARGS__))

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

CUlaunchAttribute attribute(CUlaunchAttributeID id, int priority = 0) {
  CUlaunchAttribute made{};
  made.id = id;
  made.value.priority = priority;
  return made;
}

using Launches = FakeGpuTest;

TEST_F(Launches, ArgumentsMustMatchTheCubinAndReachTheDriverWithTheStream) {
  const Kernel kernel = client().kernel(request("__global__ void take(char, double, int) {}"));
  const LaunchConfig one = {.grid = 1, .block = 1};
  EXPECT_REFUSED(kernel, one, "it takes 3 arguments, but was given 2", 'a', 2.5);
  EXPECT_REFUSED(kernel, one, "it takes 3 arguments, but was given 4", 'a', 2.5, 7, 7);
  EXPECT_REFUSED(kernel, one, "argument 2 has 4 bytes, but its parameter has 8", 'a', 2.5F, 7);
  EXPECT_REFUSED(kernel, one, "argument 3 has 8 bytes, but its parameter has 4", 'a', 2.5, 7L);
  EXPECT_ERROR(kernel.launch_pointers(one, nullptr), invalid_launch, "3 arguments", "given 0");
  EXPECT_EQ(machine().count("cuLaunchKernelEx"), 0);

  machine().arguments = {bytes_of('\0'), bytes_of(0.0), bytes_of(0)};
  kernel.launch({.grid = 1, .block = 1, .stream = CU_STREAM_PER_THREAD}, 'a', 2.5, 7);
  EXPECT_EQ(machine().arguments, (Words{bytes_of('a'), bytes_of(2.5), bytes_of(7)}));
  EXPECT_EQ(machine().last_launch.config.hStream, CU_STREAM_PER_THREAD);

  char letter = 'b';
  double real = -1;
  int whole = 9;
  std::array<void*, 3> pointers = {&letter, &real, &whole};
  kernel.launch_pointers(one, pointers.data());
  EXPECT_EQ(machine().arguments, (Words{bytes_of(letter), bytes_of(real), bytes_of(whole)}));
  EXPECT_EQ(machine().last_launch.config.hStream, nullptr);
}

TEST_F(Launches, FloatingPointDoesNotMixWithIntegersOrPointers) {
  enum class Mode : int { plain };  // NOLINT(performance-enum-size): it stands for an int.
  struct Bits {
    int bits = 0;
  };
  const LaunchConfig one = {.grid = 1, .block = 1};
  for (const std::string linkage : {"", "extern \"C\" "}) {
    const Kernel kernel = client().kernel(
        request(linkage + "__global__ void take(float a, int n, double b, const float* p) {}"));
    const char* const is_integer = "is an integer or a pointer, but its parameter's type is ";
    EXPECT_REFUSED(kernel, one, concat("argument 1 ", is_integer, "float"), 2, 1, 1.0, nullptr);
    EXPECT_REFUSED(kernel, one, concat("argument 1 ", is_integer), Mode::plain, 1, 1.0, nullptr);
    EXPECT_REFUSED(kernel, one, concat("argument 3 ", is_integer, "double"), 2.0F, 1, &one,
                   nullptr);
    EXPECT_REFUSED(kernel, one, "argument 2 is floating point, but its parameter's type is int",
                   2.0F, 1.0F, 1.0, nullptr);
    EXPECT_REFUSED(kernel, one, "argument 4 is floating point", 2.0F, 1, 1.0, 0.0);

    const int before = machine().count("cuLaunchKernelEx");
    kernel.launch(one, 2.0F, 1U, 1.0, CUdeviceptr{64});
    kernel.launch(one, Bits{}, Mode::plain, 1.0, nullptr);
    EXPECT_EQ(machine().count("cuLaunchKernelEx"), before + 2);
  }

  const Kernel halves =
      client().kernel(request("#include <cuda_bf16.h>\n"
                              "__global__ void take(__half, __nv_bfloat16, float rows[][4]) {}"));
  const __half half{};
  const __nv_bfloat16 brain{};
  EXPECT_REFUSED(halves, one, "argument 1 is a bfloat16", brain, brain, nullptr);
  EXPECT_REFUSED(halves, one, "argument 2 is floating point", half, half, nullptr);
  EXPECT_REFUSED(halves, one, "argument 1 is an integer", short{1}, brain, nullptr);
  EXPECT_REFUSED(halves, one, "argument 3 is floating point", half, brain, 1.0);
  EXPECT_EQ(sent(halves, one, half, brain, nullptr), "<1, 1, 0>");
}

TEST_F(Launches, AKindIsKnownHoweverItsTypeIsSpelled) {
  Request asked = request(R"(
    #include <cuda_fp16.h>
    enum Mode { plain };
    template <class T> struct Same { using type = T; };
    template <class T, class H> __global__ void take(T, typename Same<T>::type, Mode, H) {})");
  asked.kernels = {"take<const float, const __half>"};
  const Kernel kernel = client().kernel(asked);
  const LaunchConfig one = {.grid = 1, .block = 1};
  const __half half{};
  EXPECT_REFUSED(kernel, one, "argument 1 is an integer", 2, 2.0F, 0, half);
  EXPECT_REFUSED(kernel, one, "argument 2 is an integer", 2.0F, 2, 0, half);
  EXPECT_REFUSED(kernel, one, "argument 3 is floating point", 2.0F, 2.0F, 0.0F, half);
  EXPECT_REFUSED(kernel, one, "argument 4 is an integer", 2.0F, 2.0F, 0, short{2});
  EXPECT_NO_THROW(kernel.launch(one, 2.0F, 2.0F, 0, half));
}

TEST_F(Launches, TheGridOfABlockSizeKernelIsInBlocksLikeAnyOther) {
  for (const char* target : {"native", "compute_90"}) {
    Request sized = request("__block_size__((64, 2, 1), (2, 1, 1)) __global__ void sized() {}");
    sized.target = target;
    const Kernel kernel = client().kernel(sized);
    EXPECT_EQ(sent(kernel, {.grid = {4, 3}}), "<2x3x1, 64x2x1, 0> cluster=2");
    EXPECT_EQ(sent(kernel, {.grid = 2, .block = {64, 2}}), "<1, 64x2x1, 0> cluster=2");
    EXPECT_EQ(kernel.best_block_size(), 128U);
    EXPECT_REFUSED(kernel, {.grid = 3}, "not a multiple of its default cluster of 2");
    EXPECT_REFUSED(kernel, {.grid = 4, .block = 128}, "fixes the block at 64x2x1, not 128");
    EXPECT_REFUSED(kernel, {.grid = 4, .cluster = 4}, "__block_size__ fixes the cluster at 2");
    EXPECT_REFUSED(kernel, {.grid = 130, .cooperative = true}, "fits is 128.");
  }
  const Kernel alone =
      client().kernel(request("__block_size__((512, 1, 1)) __global__ void k() {}"));
  EXPECT_EQ(sent(alone, {.grid = 3}), "<3, 512, 0> cluster=1");
  EXPECT_EQ(alone.occupancy().resident_blocks, 4U * fake::multiprocessors_for_clusters);
}

TEST_F(Launches, AGreenContextHoldsOnlyTheBlocksOfItsOwnMultiprocessors) {
  static CUctx_st green{.id = 1000000, .multiprocessors = 2};
  const Kernel of_primary = client().kernel(request(syncs_grid));
  auto* const stream = reinterpret_cast<CUstream>(&green);
  machine().stream_contexts[stream] = &green;
  EXPECT_EQ(of_primary.occupancy({.block = 512, .stream = stream}).resident_blocks, 8U);
  EXPECT_REFUSED(of_primary, {.grid = 9, .block = 512, .stream = stream}, "fits is 8.");
  EXPECT_EQ(of_primary.occupancy({.block = 512}).resident_blocks, 40U);

  ASSERT_EQ(cuCtxSetCurrent(&green), CUDA_SUCCESS);
  EXPECT_EQ(client().kernel(request(syncs_grid)).occupancy({.block = 512}).resident_blocks, 8U);
}

TEST_F(Launches, GridAndBlockMustFitTheDeviceAndTheKernel) {
  const Kernel idle = client().kernel(request());
  EXPECT_EQ(sent(idle, {.grid = {2, 3, 4}, .block = {5, 6, 7}}), "<2x3x4, 5x6x7, 0>");
  EXPECT_EQ(sent(idle, {.grid = {0x7fffffff, 65535, 65535}, .block = 1024}),
            "<2147483647x65535x65535, 1024, 0>");
  for (const Dim3 grid :
       {Dim3(-1), Dim3((1L << 32) + 1), Dim3(1U << 31), Dim3(1, 65536), Dim3(1, 1, 65536)}) {
    EXPECT_REFUSED(idle, {.grid = grid, .block = 1}, "is beyond the most, 2147483647x");
  }
  EXPECT_REFUSED(idle, {.block = 1}, "no grid was given");
  const int launches = machine().count("cuLaunchKernelEx");
  for (const Dim3 empty : {Dim3(0), Dim3(1, 0), Dim3(0, 0), Dim3(7, 7, 0)})
    idle.launch({.grid = empty, .block = 1});
  EXPECT_EQ(machine().count("cuLaunchKernelEx"), launches);
  for (const Dim3 block : {Dim3(0), Dim3(1, 1, 0), Dim3(1025), Dim3(1, 1, 65)})
    EXPECT_REFUSED(idle, {.grid = 1, .block = block}, "is empty, or beyond the most, 1024x1024x64");
  EXPECT_REFUSED(idle, {.grid = 1}, "no block size was given");
  EXPECT_REFUSED(idle, {.grid = 1, .block = {64, 32}},
                 "more than the 1024 that any block can hold");

  machine().max_threads = 128;
  const Kernel bounded = client().kernel(request("__global__ void __launch_bounds__(128) b() {}"));
  EXPECT_EQ(sent(bounded, {.grid = 1, .block = {16, 8}}), "<1, 16x8x1, 0>");
  EXPECT_REFUSED(bounded, {.grid = 1, .block = 129}, "the 128 that its __launch_bounds__ allow");
  EXPECT_EQ(bounded.best_block_size(), 128U);
  EXPECT_REFUSED(client().load(request()).kernel(), {.grid = 1, .block = 129},
                 "the 128 that the device can run with this kernel's registers");
}

TEST_F(Launches, LargeSharedMemoryIsOptedInToOnceAndUpToWhatTheDeviceHas) {
  machine().static_shared_bytes = 1024;
  const Kernel idle = client().kernel(request());
  const auto with = [](std::size_t bytes) {
    return LaunchConfig{.grid = 1, .block = 32, .shared_bytes = bytes};
  };
  EXPECT_EQ(sent(idle, with(48128)), "<1, 32, 48128>");
  EXPECT_EQ(machine().count("cuFuncSetAttribute"), 0);
  EXPECT_EQ(sent(idle, with(48129)), "<1, 32, 48129>");
  EXPECT_EQ(idle.best_block_size(60000), 1024U);
  EXPECT_EQ(idle.occupancy(with(70000)).blocks_per_multiprocessor, 1U);
  EXPECT_EQ(sent(idle, with(101376)), "<1, 32, 101376>");
  EXPECT_EQ(sent(idle, with(50000)), "<1, 32, 50000>");
  EXPECT_EQ(sent(idle, with(101376)), "<1, 32, 101376>");
  EXPECT_EQ(machine().count("cuFuncSetAttribute"), 4);
  for (const std::size_t bytes : {101377UL, (1UL << 32) + 1}) {
    EXPECT_REFUSED(idle, with(bytes),
                   "more than the 101376 that Fake 90 (sm_90) has left beside its 1024 static");
  }
}

TEST_F(Launches, AClusterComesFromTheCallerTheKernelOrItsLibraryAndMustDivideTheGrid) {
  const Kernel idle = client().kernel(request());
  EXPECT_EQ(idle.default_cluster(), Dim3(1));
  EXPECT_EQ(sent(idle, {.grid = {4, 6, 2}, .block = 1, .cluster = {2, 2, 2}}),
            "<4x6x2, 1, 0> cluster=2x2x2");
  for (const Dim3 grid : {Dim3(3, 2, 2), Dim3(2, 3, 2), Dim3(2, 2, 3)}) {
    EXPECT_REFUSED(idle, {.grid = grid, .block = 1, .cluster = {2, 2, 2}},
                   "is not a multiple of the cluster of 2x2x2");
  }
  EXPECT_REFUSED(idle, {.grid = 2, .block = 1, .cluster = {2, 0}}, "2x0x1 is not a cluster's size");
  EXPECT_EQ(machine().count("cuFuncSetAttribute"), 0);
  EXPECT_EQ(sent(idle, {.grid = 16, .block = 1, .cluster = 16}), "<16, 1, 0> cluster=16");
  EXPECT_EQ(sent(idle, {.grid = 9, .block = 1, .cluster = 9}), "<9, 1, 0> cluster=9");
  EXPECT_EQ(machine().count("cuFuncSetAttribute"), 1);
  // Only the driver knows the largest.
  EXPECT_ERROR(idle.launch({.grid = 64, .block = 2, .cluster = 32}), driver,
               "launch idle with a grid of 64, a block of 2 and a cluster of 32",
               "the driver's words (CUDA_ERROR_INVALID_CLUSTER_SIZE)");

  const Kernel fixed = client().kernel(request("__global__ void __cluster_dims__(4) fixed() {}"));
  EXPECT_EQ(fixed.default_cluster(), Dim3(4));
  EXPECT_EQ(sent(fixed, {.grid = 8, .block = 1}), "<8, 1, 0> cluster=4");
  EXPECT_REFUSED(fixed, {.grid = 6, .block = 1}, "not a multiple of its default cluster of 4");
  EXPECT_REFUSED(fixed, {.grid = 8, .block = 1, .cluster = 2}, "fix the cluster at 4, not 2");

  const TempDir library;
  library.write("tuned.cu", "__global__ void tuned() {}");
  library.write("kiln.yaml",
                "kernels: {tuned: {launch: {block: 64, cluster: 2, shared_bytes: 256}}}");
  const Kernel tuned = Daemon({"--library", library.path()}).client().kernel("tuned");
  EXPECT_EQ(sent(tuned, {.grid = 2}), "<2, 64, 256> cluster=2");
  EXPECT_EQ(sent(tuned, {.grid = 3, .block = 8, .cluster = 1, .shared_bytes = 0}), "<3, 8, 0>");
}

TEST_F(Launches, FeaturesAreThoseOfTheCodeAndNotOfTheDevice) {
  const LaunchConfig pair = {.grid = 2, .block = 1, .cluster = 2};
  const LaunchConfig early = {.grid = 2, .block = 1, .cluster = 1, .dependent_launch = true};
  const LaunchConfig together = {.grid = 2, .block = 1, .cooperative = true};
  EXPECT_EQ(sent(client().kernel(request()), early), "<2, 1, 0> dependent=1");
  for (const Request& lacking :
       {request_for("compute_80", {"grid_sync"}),
        request_for("native", {"clusters", "dependent_launch", "grid_sync"})}) {
    const Kernel kernel = client().kernel(lacking);
    const std::string why = "this code was built for " + kernel.artifact().target() + " without";
    EXPECT_REFUSED(kernel, pair, "a cluster of 2 needs thread-block clusters, and " + why);
    EXPECT_REFUSED(kernel, together, "a cooperative launch needs grid sync, and " + why);
    EXPECT_EQ(sent(kernel, early), "<2, 1, 0>");
  }

  install({52});
  const Kernel old = client().kernel(request());
  EXPECT_REFUSED(old, pair, "clusters, and Fake 52 (sm_52) has none (sm_90 or newer does)");
  EXPECT_REFUSED(old, together, "grid sync, and Fake 52 (sm_52) has none (sm_60 or newer does)");
  EXPECT_EQ(sent(old, early), "<2, 1, 0>");
}

TEST_F(Launches, AKernelThatSyncsTheGridIsCooperativeAndMustBeResident) {
  const Kernel syncs = client().kernel(request(syncs_grid));
  EXPECT_EQ(syncs.occupancy({.block = 512}).resident_blocks, 40U);
  EXPECT_EQ(sent(syncs, {.grid = 40, .block = 512}), "<40, 512, 0> cooperative=1");
  EXPECT_REFUSED(syncs, {.grid = {7, 6}, .block = 512}, "all 42 blocks");
  EXPECT_REFUSED(syncs, {.grid = 41, .block = 512}, "the largest grid that fits is 40.");
  EXPECT_REFUSED(syncs, {.grid = 40, .block = 512, .shared_bytes = 50000}, "fits is 20.");
  EXPECT_REFUSED(syncs, {.grid = 40, .block = 512, .cluster = 4}, "fits is 32.");
  EXPECT_EQ(sent(syncs, {.grid = 32, .block = 512, .cluster = 4}),
            "<32, 512, 0> cluster=4 cooperative=1");

  EXPECT_EQ(sent(syncs, {.grid = 41, .block = 512, .cooperative = false}), "<41, 512, 0>");
  EXPECT_EQ(sent(client().kernel(request()), {.grid = 1, .block = 1, .cooperative = true}),
            "<1, 1, 0> cooperative=1");
}

TEST_F(Launches, AGridSyncIsRefusedOnASystemWithNoCooperativeLaunch) {
  machine().launches_cooperatively = false;
  EXPECT_REFUSED(client().load(request(syncs_grid)).kernel(), {.grid = 1, .block = 1},
                 "Fake 90 (sm_90) does not offer on this system");
}

TEST_F(Launches, ExtraAttributesFollowKilnsOwnAndCannotReplaceThem) {
  const Kernel idle = client().kernel(request());
  std::vector extras(13, attribute(CU_LAUNCH_ATTRIBUTE_PRIORITY, -3));
  LaunchConfig config = {.grid = 2,
                         .block = 1,
                         .cluster = 2,
                         .cooperative = true,
                         .dependent_launch = true,
                         .attributes = extras.data(),
                         .attribute_count = 1};
  EXPECT_EQ(sent(idle, config), "<2, 1, 0> cluster=2 cooperative=1 dependent=1 priority=-3");
  config.attribute_count = 13;
  EXPECT_REFUSED(idle, config, "at most 12");
  config.attribute_count = 12;
  idle.launch(config);
  EXPECT_EQ(machine().last_launch.config.numAttrs, 15U);
  for (const auto id : {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION}) {
    extras[11] = attribute(id);
    EXPECT_REFUSED(idle, config, "has a field of its own in LaunchConfig");
  }
  config.attributes = nullptr;
  EXPECT_REFUSED(idle, config, "`attributes` must point to");
}

TEST_F(Launches, ALaunchAllocatesNothing) {
  const Kernel kernel = client().kernel(request("__global__ void take(int, float) {}"));
  const CUlaunchAttribute priority = attribute(CU_LAUNCH_ATTRIBUTE_PRIORITY);
  machine().calls.reserve(1000);

  const std::size_t before = allocations();
  kernel.launch({.grid = 1, .block = 1}, 1, 2.0F);
  fake::context_stack().clear();
  kernel.launch({.grid = 16,
                 .block = 32,
                 .cluster = 16,
                 .shared_bytes = 50000,
                 .cooperative = true,
                 .dependent_launch = true,
                 .attributes = &priority,
                 .attribute_count = 1},
                1, 2.0F);
  EXPECT_EQ(allocations(), before);
  EXPECT_EQ(machine().count("cuLaunchKernelEx"), 2);

  std::ignore = client().stats();
  EXPECT_GT(allocations(), before) << "libkiln's allocations are not being counted";
}

}  // namespace
}  // namespace kiln::test
