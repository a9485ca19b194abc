// Asks Kiln for a kernel by name and runs it: y = a * x + y. Any C++ compiler builds this; link it
// with libkiln and the CUDA runtime.

#include <cuda_runtime_api.h>

#include <iostream>
#include <stdexcept>
#include <vector>

#include <kiln/kiln.hpp>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace

int main() try {
  const kiln::Client client;                          // Starts a daemon if there is none.
  const kiln::Kernel saxpy = client.kernel("saxpy");  // Built for the current device.

  constexpr int n = 1 << 20;
  constexpr std::size_t bytes = n * sizeof(float);
  std::vector<float> host(n, 1.0F);
  void* x = nullptr;
  void* y = nullptr;
  check(cudaMalloc(&x, bytes));
  check(cudaMalloc(&y, bytes));
  check(cudaMemcpy(x, host.data(), bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(y, host.data(), bytes, cudaMemcpyHostToDevice));

  // Arguments are checked, not converted: 2.0 in place of 2.0F would be refused.
  saxpy.launch({.grid = n / 256, .block = 256}, n, 2.0F, x, y);

  check(cudaMemcpy(host.data(), y, bytes, cudaMemcpyDeviceToHost));
  check(cudaFree(x));
  check(cudaFree(y));
  std::cout << "2 * 1 + 1 = " << host.back() << " on " << saxpy.artifact().target() << '\n';
} catch (const std::exception& error) {  // kiln::Error is one, and also has a code.
  std::cerr << error.what() << '\n';
  return 1;
}
