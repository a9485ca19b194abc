// The examples in the README and docs/, as they stand there.

#include <filesystem>

#include "tests/fake_driver/fake_gpu.hpp"
#include "tests/support/requests.hpp"

static_assert(CPP_EXAMPLES == 5, "Each C++ example needs a test here");

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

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
  float *const in = x, *const logits = x, *const y = out, *const probabilities = out,
               *const kept = out;
  static constexpr int n = 1024, blocks = 4;
  const std::size_t rows = 4, columns = 256;
  CUstream stream = nullptr;
  TempDir dir;

 private:
  fs::path before_ = fs::current_path();
};

TEST_F(Manual, TheReadmeLaunchesTwoKernelsAndLoadsAThird) {
#include "manual/README-1.inc"
  EXPECT_EQ(launches(), 2);
  EXPECT_EQ(gemm.info().name, "gemm<float, 128>");
}

TEST_F(Manual, TheClientsExamplesRun) {
  const Client client;
  const std::string generated = "#define TAP 2";
  const std::vector<Request> requests = {request_for("sm_90a")};
#include "manual/client-1.inc"
#include "manual/client-2.inc"
  EXPECT_EQ(launches(), 1);
  EXPECT_EQ(module.read<float>("dsp::gain"), 0.5F);
  EXPECT_EQ(client.kernel(frozen, "gemm<int, 1>").info().parameter_types, Words{"int*"});
#include "manual/debugging-1.inc"
  EXPECT_EQ(fill.info().name, "fill");
}

TEST_F(Manual, TheBuiltInKernelsExampleRuns) {
#include "manual/ops-1.inc"
  EXPECT_GE(launches(), 2);
}

TEST_F(Manual, TheDeviceHeadersExampleCompiles) {
  EXPECT_EQ(client().kernel(Source::text(read_text(example("device-headers-1")))).info().name,
            "sum");
}

TEST_F(Manual, TheCommandsExamplesRun) {
  run_script("commands-1");
  run_script("warm-up-2");
  EXPECT_TRUE(fs::remove(dir.path("app.bundle")));
  EXPECT_TRUE(read_text(dir.path("gemm.cubin")).starts_with("\177ELF"));
}

}  // namespace
}  // namespace kiln::test
