#include "base/process.hpp"
#include "tests/gpu/gpu.hpp"

namespace kiln::test {
namespace {

using DebuggingOnAGpu = GpuTest;

void launch_out_of_bounds(const std::string& source) {
  const DeviceArray<int> values(32);
  Client()
      .kernel({.source = Source::file(source), .flags = {environment("PLANTED_FLAG")}})
      .launch({.grid = 1, .block = 32}, values.data());
  std::ignore = cudaDeviceSynchronize();
}

// The test runs itself under the tool, and only that copy launches the kernel.
TEST_F(DebuggingOnAGpu, ComputeSanitizerNamesTheUsersHeaderAndLine) {
  if (const std::string source = environment("PLANTED_SOURCE"); !source.empty()) {
    launch_out_of_bounds(source);
    return;
  }
  if (run({"sh", "-c", "command -v compute-sanitizer"}).status != 0)
    GTEST_SKIP() << "compute-sanitizer is not on the PATH";

  const TempDir dir;
  const std::string header = dir.write("m\u00e9 kernels/store.h", R"(#include <iostream>
inline void report(int value) {
  std::cout << value << '\n';
}
__device__ inline void store(int* values) {
  values[threadIdx.x + 1] = 1;
}
)");
  const std::string source = dir.write("m\u00e9 kernels/fill.cu", R"(#include "store.h"
int main() {
  report(1);
}

extern "C" __global__ void fill(int* values) {
  store(values);
}
)");
  for (const std::string flag : {"-lineinfo", "-G"}) {
    const Finished finished =
        run({"compute-sanitizer", "--strip-paths", "no", executable_path(),
             "--gtest_filter=DebuggingOnAGpu.ComputeSanitizer*"},
            {"PLANTED_SOURCE=" + source, "PLANTED_FLAG=" + flag, "KILN_SOCKET=" + daemon().socket(),
             "GTEST_TOTAL_SHARDS=1", "GTEST_SHARD_INDEX=0"});
    EXPECT_SAYS(finished.out + finished.err, "Invalid __global__ write of size 4", header + ":6",
                source + ":7");
  }
}

}  // namespace
}  // namespace kiln::test
