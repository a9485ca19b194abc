// The built-in kernels and the examples, as a user meets them.

#include <algorithm>
#include <cmath>
#include <random>
#include <span>

#include "tests/gpu/gpu.hpp"

namespace kiln::test {
namespace {

std::vector<float> random_floats(std::size_t count, float bound) {
  std::mt19937 random(count);
  std::uniform_real_distribution<float> uniform(-bound, bound);
  std::vector<float> values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

::testing::AssertionResult is_softmax_of(std::span<const float> in, std::span<const float> out) {
  const double max = std::ranges::max(in);
  double sum = 0;
  for (const float value : in) sum += std::exp(value - max);
  for (std::size_t i = 0; i < in.size(); ++i) {
    const double expected = std::exp(in[i] - max) / sum;
    if (std::abs(out[i] - expected) <= 2e-5 * expected) continue;
    return ::testing::AssertionFailure()
           << "column " << i << " is " << out[i] << ", not " << expected;
  }
  return ::testing::AssertionSuccess();
}

using Library = GpuTest;

TEST_F(Library, TheDaemonDetectsTheCardAndPicksItsMostSpecificTarget) {
  const int sm = gpu_capability();
  const std::string target = "sm_" + std::to_string(sm) + (sm >= 90 ? "a" : "");

  // The command has no context, so the device can only be the daemon's.
  EXPECT_SAYS(daemon().kiln({"compile", "saxpy", "--json"}).out, '"' + target + '"');
  EXPECT_EQ(client().kernel("saxpy").artifact().target(), target);
}

TEST_F(Library, SaxpyMatchesTheHost) {
  constexpr int n = 100003;
  const std::vector<float> x = random_floats(n, 1);
  const std::vector<float> y = random_floats(n + 1, 1);
  const DeviceArray device_x(x);
  const DeviceArray device_y(y);

  client().kernel("saxpy").launch({.grid = 100}, n, 2.0F, device_x.data(), device_y.data());

  std::vector<float> expected = y;
  for (std::size_t i = 0; i < x.size(); ++i) expected[i] += 2 * x[i];
  EXPECT_EQ(device_y.read(), expected);
}

TEST_F(Library, ABundleMadeWithNoGpuRunsWithNoCompiler) {
  SKIP_WITHOUT_GPU(75);
  const TempDir dir;
  const Finished made =
      run(daemon().command({"warm", "saxpy", "--target=sm_75,sm_86,sm_90a,compute_75", "-o",
                            dir.path("bundle")}),
          {"CUDA_VISIBLE_DEVICES="});
  ASSERT_EQ(made.status, 0) << made.err;
  const Daemon serving({"--bundle", dir.path("bundle"), "--no-compile", "--no-toolkit-search"},
                       {"KILN_TOOLKIT="});

  const DeviceArray x(std::vector{3.0F});
  const DeviceArray y(std::vector{1.0F});
  const Kernel saxpy = serving.client().kernel("saxpy");
  saxpy.launch({.grid = 1}, 1, 2.0F, x.data(), y.data());
  EXPECT_EQ(y.read(), std::vector{7.0F});
  EXPECT_EQ(saxpy.artifact().origin(), Origin::bundle);
  EXPECT_EQ(serving.stats().compiles, 0);
}

class Softmax : public GpuTest {
 protected:
  static void expect_matches_the_reference(const Kernel& softmax) {
    constexpr std::size_t rows = 7;
    for (const std::size_t columns : {1U, 1000U, 131072U, 300001U}) {
      const std::vector<float> in = random_floats(rows * columns, 10);
      const DeviceArray device_in(in);
      const DeviceArray<float> device_out(in.size() + 1);

      softmax.launch({.grid = rows * softmax.default_cluster().x}, device_in.data(),
                     device_out.data(), rows, columns);

      const std::vector<float> out = device_out.read();
      for (std::size_t row = 0; row < rows; ++row) {
        EXPECT_TRUE(is_softmax_of(std::span(in).subspan(row * columns, columns),
                                  std::span(out).subspan(row * columns, columns)))
            << "in row " << row << " of " << columns << " columns";
      }
      EXPECT_TRUE(std::isnan(out.back())) << "it wrote past rows of " << columns << " columns";
    }
  }
};

TEST_F(Softmax, OnClustersMatchesADoublePrecisionReference) {
  SKIP_WITHOUT_GPU(90);
  const Kernel softmax = client().kernel("softmax");
  EXPECT_EQ(softmax.artifact().variant(), "cluster");
  expect_matches_the_reference(softmax);
}

TEST_F(Softmax, WithoutClustersMatchesADoublePrecisionReference) {
  const Kernel softmax =
      client().kernel({.source = Source::library("softmax"), .without = {"clusters"}});
  EXPECT_EQ(softmax.artifact().variant(), "block");
  expect_matches_the_reference(softmax);
}

TEST_F(Softmax, AsPtxForAnOlderGpuMatchesADoublePrecisionReference) {
  SKIP_WITHOUT_GPU(75);
  const Kernel softmax =
      client().kernel({.source = Source::library("softmax"), .target = "compute_75"});
  EXPECT_EQ(softmax.artifact().format(), Format::ptx);
  expect_matches_the_reference(softmax);
}

Finished run_example(const std::string& name, const Words& environment = {}) {
  const Daemon daemon({}, environment);
  Words variables = environment;
  variables.push_back("KILN_SOCKET=" + daemon.socket());
  return run({built("examples/" + name)}, variables);
}

using Examples = GpuTest;

TEST_F(Examples, SaxpyPrintsItsResult) {
  const Finished saxpy = run_example("saxpy");
  EXPECT_EQ(saxpy.status, 0) << saxpy.err;
  EXPECT_SAYS(saxpy.out, "= 3 on sm_");
}

TEST_F(Examples, OwnKernelPrintsThePolynomial) {
  const Finished own_kernel = run_example("own_kernel");
  EXPECT_EQ(own_kernel.status, 0) << own_kernel.err;
  EXPECT_SAYS(own_kernel.out, ": 1 6 17 34\n");
}

TEST_F(Examples, TheDemoChecksBothVariants) {
  const Finished demo = run_example("demo");
  EXPECT_EQ(demo.status, 0) << demo.err;
  EXPECT_SAYS(demo.out, "detected a GPU", "without clusters", "Both match");
}

std::string guide_library() {
  return "KILN_LIBRARY=" + built("examples/kernels");
}

TEST_F(Examples, TheGuidesKernelMatchesTheHostOnBothPaths) {
  const Finished guide = run_example("pixel_sums", {guide_library()});
  EXPECT_EQ(guide.status, 0) << guide.err;
  EXPECT_EQ(guide.out, std::string(gpu_capability() >= 90 ? "cluster" : "block") +
                           " matches the host\nblock matches the host\n");
}

// These hide the GPU, so they run on every machine.

TEST(ExamplesWithNoGpu, TheDemoCompilesColdThenCachedAndSaysThatItLaunchedNothing) {
  const Finished demo = run_example("demo", {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(demo.status, 0) << demo.err;
  EXPECT_SAYS(demo.out, "sm_75    block     compiled", "sm_75    block     memory",
              "sm_90a   cluster   compiled", "sm_90a   cluster   memory", "no usable GPU");
}

TEST(ExamplesWithNoGpu, TheOthersFailAndSayWhy) {
  for (const char* name : {"saxpy", "own_kernel"}) {
    const Finished example = run_example(name, {"CUDA_VISIBLE_DEVICES="});
    EXPECT_EQ(example.status, 1) << name;
    EXPECT_SAYS(example.err, "GPU");
  }
}

TEST(ExamplesWithNoGpu, TheOwnKernelCompiles) {
  const Artifact artifact =
      Daemon().client().compile({.source = Source::file(built("examples/polynomial.cu")),
                                 .kernels = {"polynomial<double, 2>"},
                                 .target = "sm_75"});
  EXPECT_EQ(artifact.log(), "");
}

TEST(ExamplesWithNoGpu, TheGuideShowsItsFilesAsTheyAre) {
  const std::string page = read_text(built("tests/writing-kernels.md"));
  for (const char* file :
       {"examples/kernels/pixel_sums.cu", "examples/kernels/kiln.yaml", "tests/pixel_sums.cpp"}) {
    EXPECT_NE(page.find('\n' + read_text(built(file)) + "```\n"), std::string::npos) << file;
  }
}

TEST(ExamplesWithNoGpu, TheGuidesKernelAdaptsToItsTarget) {
  const Daemon daemon({}, {guide_library()});
  const auto source = Source::library("pixel_sums");
  for (const std::string target : {"compute_90a", "compute_75"}) {
    const bool is_new = target == "compute_90a";
    // CUDA 13 has no target that is old enough to lack dp4a.
    const Words without = is_new ? Words{} : Words{"dp4a"};
    const Artifact artifact =
        daemon.client().compile({.source = source, .target = target, .without = without});
    EXPECT_EQ(artifact.log(), "");
    EXPECT_EQ(artifact.variant(), is_new ? "cluster" : "block");
    for (const char* instruction : {"dp4a.", "redux.", "barrier.cluster"})
      EXPECT_EQ(artifact.code().find(instruction) != std::string::npos, is_new) << instruction;
  }
}

}  // namespace
}  // namespace kiln::test
