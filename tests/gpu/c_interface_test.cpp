// <kiln/kiln.h> on a GPU.

#include <kiln/kiln.h>

#include "tests/gpu/gpu.hpp"

namespace kiln::test {
namespace {

using FromC = GpuTest;

void check_c(kiln_error* error) {
  if (error == nullptr) return;
  const std::string message = kiln_error_message(error);
  kiln_error_free(error);
  throw std::runtime_error(message);
}

TEST_F(FromC, ALinkedKernelRunsOnAStreamAndSharesItsVariables) {
  const std::string socket = daemon().socket();
  kiln_client_options options{};
  options.size = sizeof options;
  options.socket = socket.c_str();
  kiln_client* opened = nullptr;
  check_c(kiln_client_open(&options, &opened));

  kiln_source* source = nullptr;
  kiln_source* function = nullptr;
  check_c(kiln_source_text(R"(
__constant__ int offset;
__device__ int threads;
__device__ float twice(float);
__global__ void fill(float* out, float step) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = twice(i * step) + offset;
  atomicAdd(&threads, 1);
})",
                           "fill.cu", &source));
  check_c(
      kiln_source_text("__device__ float twice(float x) { return 2 * x; }", "twice.cu", &function));
  kiln_request request{};
  request.size = sizeof request;
  request.source = source;
  request.link = &function;
  request.link_count = 1;
  kiln_module* module = nullptr;
  kiln_kernel* fill = nullptr;
  check_c(kiln_client_load(opened, &request, 0, &module));
  check_c(kiln_module_kernel(module, "fill", &fill));

  const int offset = 10;
  check_c(kiln_module_write(module, "offset", &offset, sizeof offset));
  const DeviceArray<float> out(6);
  const SideStream stream;
  const float* const pointer = out.data();
  const float step = 1.5F;
  const std::array<kiln_argument, 2> arguments = {
      {{static_cast<const void*>(&pointer), sizeof pointer, KILN_KIND_INTEGER},
       {&step, sizeof step, KILN_KIND_FLOATING}}};
  kiln_launch_config config{};
  config.size = sizeof config;
  config.grid = {2, 1, 1};
  config.block = {3, 1, 1};
  config.stream = stream.get();
  check_c(kiln_kernel_launch(fill, &config, arguments.data(), arguments.size()));
  stream.wait();

  int threads = 0;
  check_c(kiln_module_read(module, "threads", &threads, sizeof threads));
  EXPECT_EQ(threads, 6);
  EXPECT_EQ(out.read(), (std::vector<float>{10, 13, 16, 19, 22, 25}));

  kiln_kernel_free(fill);
  kiln_module_free(module);
  kiln_source_free(function);
  kiln_source_free(source);
  kiln_client_free(opened);
}

}  // namespace
}  // namespace kiln::test
