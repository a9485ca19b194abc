#include "proto/values/target.hpp"
#include "tests/gpu/gpu.hpp"

namespace kiln::test {
namespace {

using DoctorOnAGpu = GpuTest;

TEST_F(DoctorOnAGpu, NamesEachDeviceAndRunsItsKernelThere) {
  const Finished finished = daemon().kiln({"doctor"});
  EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  EXPECT_SAYS(finished.out, "No problems found");

  int count = 0;
  check(cudaGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp facts{};
    check(cudaGetDeviceProperties(&facts, device));
    const int capability = 10 * facts.major + facts.minor;
    EXPECT_SAYS(finished.out,
                proto::describe({.capability = capability, .name = facts.name}) + " gets " +
                    proto::Target::native(capability).name(),
                "run a kernel on GPU " + std::to_string(device));
  }
}

}  // namespace
}  // namespace kiln::test
