// Compiles a kernel template from a file, sets one of the file's variables and runs the kernel.

#include <cuda_runtime_api.h>

#include <array>
#include <filesystem>
#include <iostream>
#include <stdexcept>

#include <kiln/kiln.hpp>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace

int main() try {
  const auto file = std::filesystem::canonical("/proc/self/exe").replace_filename("polynomial.cu");

  // `load` gives a module with variables of its own. For a kernel alone there is a shorter way:
  // client.kernel(kiln::Source::file(file), "polynomial<double, 2>").
  const kiln::Client client;
  const kiln::Module module =
      client.load({.source = kiln::Source::file(file), .kernels = {"polynomial<double, 2>"}});
  module.write("coefficients", std::array<float, 4>{1, 2, 3});

  constexpr int count = 4;
  std::array<double, count> values = {0, 1, 2, 3};
  void* on_device = nullptr;
  check(cudaMalloc(&on_device, sizeof values));
  check(cudaMemcpy(on_device, values.data(), sizeof values, cudaMemcpyHostToDevice));

  module.kernel("polynomial<double, 2>").launch({.grid = 1, .block = 32}, on_device, count);

  check(cudaMemcpy(values.data(), on_device, sizeof values, cudaMemcpyDeviceToHost));
  check(cudaFree(on_device));
  std::cout << "1 + 2x + 3x^2 at 0, 1, 2, 3:";
  for (const double value : values) std::cout << ' ' << value;
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
