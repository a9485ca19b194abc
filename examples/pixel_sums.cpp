// Checks pixel_sums against the host: as this GPU gets it, and with its newer features turned off.

#include <cuda_runtime_api.h>

#include <iostream>
#include <random>
#include <stdexcept>
#include <vector>

#include <kiln/kiln.hpp>

namespace {

constexpr std::size_t images = 5;
constexpr unsigned words = 100003;  // A prime, so that the threads get unequal shares.

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

std::vector<unsigned> run(const kiln::Kernel& kernel, const std::vector<unsigned char>& pixels) {
  std::vector<unsigned> sums(images);
  const std::size_t sum_bytes = images * sizeof(unsigned);
  void* in = nullptr;
  void* out = nullptr;
  check(cudaMalloc(&in, pixels.size()));
  check(cudaMalloc(&out, sum_bytes));
  check(cudaMemcpy(in, pixels.data(), pixels.size(), cudaMemcpyHostToDevice));
  check(cudaMemset(out, 0xff, sum_bytes));  // Or an earlier run's sums could pass for these.

  kernel.launch({.grid = images * kernel.default_cluster().x}, in, words, out);

  check(cudaMemcpy(sums.data(), out, sum_bytes, cudaMemcpyDeviceToHost));
  check(cudaFree(in));
  check(cudaFree(out));
  return sums;
}

}  // namespace

int main() try {
  std::mt19937 random(std::random_device{}());
  std::vector<unsigned char> pixels(images * words * 4);
  std::vector<unsigned> expected(images);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] = static_cast<unsigned char>(random());
    expected[i / 4 / words] += pixels[i];
  }

  const kiln::Client client;
  const auto source = kiln::Source::library("pixel_sums");
  for (const kiln::Kernel& kernel :
       client.kernel_all({{.source = source},
                          {.source = source, .without = {"clusters", "warp_reduce", "dp4a"}}})) {
    const std::string& variant = kernel.artifact().variant();
    if (run(kernel, pixels) != expected) throw std::runtime_error(variant + " is wrong");
    std::cout << variant << " matches the host\n";
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
