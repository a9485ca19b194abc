// The examples in the README and docs/, as they stand there.

#include <cuda_runtime.h>

#include <bit>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <vector>

#include "tests/fake_driver/fake_gpu.hpp"
#include "tests/support/requests.hpp"

static_assert(CPP_EXAMPLES == 8, "Each C++ example needs a test here");

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

// The examples are whole programs or functions. What they include is included above, so their own
// includes do nothing inside this namespace.
namespace page {

// The real runtime cannot work on the fake driver, so these hide its functions.
// NOLINTBEGIN(*-identifier-naming)
cudaError_t cudaMallocManaged(float** memory, std::size_t bytes) {
  static std::vector<float> floats;
  floats.resize(bytes / sizeof(float));
  *memory = floats.data();
  return cudaSuccess;
}
constexpr auto cudaFree = [](void*) { return cudaSuccess; };
constexpr auto cudaDeviceSynchronize = [] { return cudaSuccess; };
constexpr auto cudaGetErrorString = [](cudaError_t) { return "A CUDA error"; };
// NOLINTEND(*-identifier-naming)

namespace readme {
#include "manual/README-3.inc"
}  // namespace readme

namespace first_kernel {
#include "manual/first-kernel-5.inc"
}  // namespace first_kernel

#include "manual/client-1.inc"
#include "manual/client-2.inc"
#include "manual/debugging-1.inc"
#include "manual/linking-2.inc"
#include "manual/tuning-1.inc"

}  // namespace page

class Manual : public FakeGpuTest {
 protected:
  Manual() {
    dir.write("gemm.cu", "template <class T, int N> __global__ void gemm(T* x) { *x = N; }");
    dir.write("fill.cu", "__global__ void fill(int* x) { *x = 1; }");
    dir.write("filter.cu", R"(#include "taps.h"
namespace dsp {
__constant__ float gain;
template <class T, int N> __global__ void filter(const T* in, T* out, int n) {
  out[n] = in[n] * gain * TAP * N * UNROLL;
}
})");
    fs::create_directory(dir.path("include"));
    fs::current_path(dir.path());
    ::setenv("KILN_SOCKET", daemon().socket().c_str(), 1);
  }

  void TearDown() override {
    ::unsetenv("KILN_SOCKET");
    std::error_code ignored;
    fs::current_path(before_, ignored);
  }

  static std::string example(const std::string& name) {
    return built("tests/fake_driver/manual/" + name + ".inc");
  }

  // The daemons that it starts end by themselves.
  void run_script(const std::string& name) {
    const Finished script =
        run({"bash", "-e", example(name)},
            {"PATH=" + built("bin") + ":/usr/bin:/bin", "XDG_RUNTIME_DIR=" + dir.path(),
             "KILN_CACHE_DIR=" + dir.path("cache"), "KILN_IDLE_EXIT=1",
             "KILN_RECORD=" + dir.path("app.rec")},
            dir.path());
    EXPECT_EQ(script.status, 0) << script.err;
  }

  static int launches() { return machine().count("cuLaunchKernelEx"); }

  // NOLINTBEGIN(*-no-int-to-ptr): device addresses, which nothing reads.
  float* const x = reinterpret_cast<float*>(std::uintptr_t{1} << 48U);
  float* const out = reinterpret_cast<float*>(std::uintptr_t{2} << 48U);
  std::uint64_t* const kept_count = reinterpret_cast<std::uint64_t*>(std::uintptr_t{3} << 48U);
  // NOLINTEND(*-no-int-to-ptr)
  float *const logits = x, *const probabilities = out, *const kept = out;
  static constexpr int n = 1024;
  const std::size_t rows = 4, columns = 256;
  CUstream stream = nullptr;
  TempDir dir;

 private:
  fs::path before_ = fs::current_path();
};

TEST_F(Manual, TheReadmeLaunchesTwoKernels) {
  EXPECT_EQ(page::readme::main(), 0);
  EXPECT_EQ(launches(), 2);
}

TEST_F(Manual, TheFirstKernelCompilesAndLaunches) {
  dir.write("scale.cu", read_text(example("first-kernel-2")));
  run_script("first-kernel-3");
  EXPECT_TRUE(read_text(dir.path("scale.cubin")).starts_with("\177ELF"));
  EXPECT_EQ(page::first_kernel::main(), 0);
  EXPECT_EQ(launches(), 1);
}

TEST_F(Manual, TheClientsExamplesRun) {
  page::filter(client(), x, out, n);
  EXPECT_EQ(launches(), 1);
  const Source gemm = page::start_early(client());
  EXPECT_EQ(client().kernel(gemm, "gemm<int, 1>").info().parameter_types, Words{"int*"});
  EXPECT_EQ(page::fill_with_lines(client()).info().name, "fill");
}

TEST_F(Manual, TheLinkingExamplesRun) {
  fs::copy(KILN_FIXTURES "/../../examples/sort.cu", dir.path());
  run_script("linking-1");
  EXPECT_TRUE(read_text(dir.path("sort.cubin")).starts_with("\177ELF"));
  page::sort(client(), read_text(dir.path("up.cu")), x, 2);
  EXPECT_EQ(launches(), 1);
}

TEST_F(Manual, TheTuningExampleTriesEveryShape) {
  fs::copy(KILN_FIXTURES "/../../examples/transpose.cu", dir.path());
  std::vector<float> y(6);
  const Tuner tuner = page::make_transpose(client());
  page::transpose(tuner, x, std::bit_cast<float*>(fake::on_device(y.data())), 2, 3);
  EXPECT_EQ(tuner.find({2, 4})->trials.size(), 13);
}

TEST_F(Manual, TheBuiltInKernelsExampleRuns) {
#include "manual/ops-1.inc"
  EXPECT_GE(launches(), 2);
}

TEST_F(Manual, TheDeviceHeadersExampleCompiles) {
  EXPECT_EQ(client().kernel(Source::text(read_text(example("device-headers-1")))).info().name,
            "sum");
}

TEST_F(Manual, TheLibraryAndDumpExamplesRun) {
  run_script("libraries-1");
  run_script("debugging-2");
  EXPECT_FALSE(fs::is_empty(dir.path("dump")));
}

TEST_F(Manual, TheCommandsExamplesRun) {
  run_script("commands-1");
  run_script("warm-up-2");
  EXPECT_TRUE(fs::remove(dir.path("app.bundle")));
  EXPECT_TRUE(read_text(dir.path("gemm.cubin")).starts_with("\177ELF"));
}

}  // namespace
}  // namespace kiln::test
