// Tuning on a real GPU. tests/python/test_tuning_on_gpu.py has the faults, which end a process.

#include <numeric>

#include "tests/gpu/gpu.hpp"

namespace kiln::test {
namespace {

// y = y + 2x. WORK only slows it down, and FLAW is a way to be wrong.
const std::string flawed_axpy = R"(
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
template <class T> __device__ void add(const T* x, T* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (const long long start = clock64(); clock64() - start < WORK * 100'000;) {}
  if (FLAW == 2 && i == 0) y[n] = T(0.0f);
  if (i >= n || FLAW == 3) return;
  y[i] = T(float(y[i]) + (FLAW == 1 && i == n - 1 ? 4 : 2) * float(x[i]));
}
template <class T> __global__ void axpy(const T* x, T* y, int n) { add(x, y, n); }
struct Operands { const float* x; float* y; int n; };
template <class T> __global__ void packed(Operands o) { add(o.x, o.y, o.n); }
)";

class Tuning : public GpuTest {
 protected:
  static constexpr int n = 1001;

  Tuner tuner_of(const std::string& expression) {
    const Space space{.parameters = {{"BLOCK", {128, 2048}}},
                      .block = "BLOCK",
                      .configs = {{{"WORK", 3}, {"FLAW", 0}},
                                  {{"WORK", 1}, {"FLAW", 0}},
                                  {{"WORK", 0}, {"FLAW", 1}},
                                  {{"WORK", 0}, {"FLAW", 2}},
                                  {{"WORK", 0}, {"FLAW", 3}}}};
    return client().autotune({.source = Source::text(flawed_axpy), .kernels = {expression}}, space);
  }

  static kiln::Problem problem_of(Output output, cudaStream_t stream = nullptr) {
    return {
        .grid = [](const Config& config) { return (n + config["BLOCK"] - 1) / config["BLOCK"]; },
        .outputs = {output},
        .stream = stream};
  }

  static std::string outcomes_of(const Tuned& tuned) {
    std::string outcomes;
    for (const kiln::Trial& trial : tuned.trials) outcomes += to_string(trial.outcome)[0];
    return outcomes;
  }

  // `one` and `three` are those numbers' bits.
  template <class Bits>
  void expect_tuned(const std::string& name, Output::Type type, Bits one, Bits three) {
    SCOPED_TRACE(name);
    const std::vector<Bits> ones(n + 2, one);
    const DeviceArray<Bits> x(ones);
    const DeviceArray<Bits> y(ones);
    const SideStream stream;
    const Tuner tuner = tuner_of("axpy<" + name + '>');
    const kiln::Problem problem = problem_of({y.data() + 1, n * sizeof(Bits), type}, stream.get());
    const Tuned& tuned = tuner.tune(problem, x.data(), y.data() + 1, n);
    EXPECT_EQ(to_string(tuned.config), "WORK=1 FLAW=0 BLOCK=128");
    ASSERT_EQ(outcomes_of(tuned), "tltlmlmlml");
    EXPECT_SAYS(tuned.trials[4].detail, "Element 1000 is 5, not 3.");
    EXPECT_SAYS(tuned.trials[6].detail, "past the end");
    EXPECT_EQ(y.read(), ones);

    tuner.launch(problem, x.data(), y.data() + 1, n);
    stream.wait();
    std::vector<Bits> expected(n + 2, three);
    expected.front() = expected.back() = one;
    EXPECT_EQ(y.read(), expected);
  }
};

TEST_F(Tuning, ChoosesTheFastestRightCandidateInEveryFormatAndChangesNothing) {
  using enum Output::Type;
  expect_tuned<float>("float", float32, 1, 3);
  expect_tuned<double>("double", float64, 1, 3);
  expect_tuned<std::uint16_t>("__half", float16, 0x3c00, 0x4200);
  expect_tuned<std::uint16_t>("__nv_bfloat16", bfloat16, 0x3f80, 0x4040);
  expect_tuned<std::uint8_t>("__nv_fp8_e4m3", float8_e4m3, 0x38, 0x44);
  expect_tuned<std::uint8_t>("__nv_fp8_e5m2", float8_e5m2, 0x3c, 0x42);
}

TEST_F(Tuning, PutsBackAnOutputThatAStructPointsTo) {
  std::vector<float> values(n + 1);
  std::iota(values.begin(), values.end(), 0.0F);
  const DeviceArray<float> x(values);
  const DeviceArray<float> y(values);
  struct {
    const float* x;
    float* y;
    int n;
  } const operands{x.data(), y.data(), n};
  const Tuner tuner = tuner_of("packed<float>");
  const Tuned& tuned = tuner.tune(problem_of({y.data(), n + 1}), operands);
  EXPECT_EQ(outcomes_of(tuned), "tltlmlmlml");
  EXPECT_EQ(y.read(), values);
}

TEST_F(Tuning, NeitherStartsInACaptureNorSpoilsOne) {
  const std::vector<int> ones(n, 1);
  const DeviceArray<int> x(ones);
  const DeviceArray<int> y(ones);
  const SideStream captured;
  const SideStream other;
  const kiln::Problem problem = problem_of({y.data(), n}, captured.get());
  check(cudaStreamBeginCapture(captured.get(), cudaStreamCaptureModeGlobal));
  EXPECT_ERROR(tuner_of("axpy<int>").launch(problem, x.data(), y.data(), n), invalid_launch,
               "being captured");
  tuner_of("axpy<int>").tune(problem_of({y.data(), n}, other.get()), x.data(), y.data(), n);
  tuner_of("axpy<int>").launch(problem, x.data(), y.data(), n);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  check(cudaStreamEndCapture(captured.get(), &graph));
  check(cudaGraphInstantiate(&instance, graph));
  for (int i = 0; i < 2; ++i) check(cudaGraphLaunch(instance, captured.get()));
  captured.wait();
  EXPECT_EQ(y.read(), std::vector<int>(n, 5));
  check(cudaGraphExecDestroy(instance));
  check(cudaGraphDestroy(graph));
}

}  // namespace
}  // namespace kiln::test
