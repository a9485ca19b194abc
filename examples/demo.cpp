// Kiln's main job from end to end: one name, the right variant for each GPU, compiled only once.
// Where there is a GPU, both variants also run on it, and are checked and timed.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <vector>

#include <kiln/kiln.hpp>

namespace {

constexpr std::size_t columns = 131072;
constexpr std::size_t most_rows = 2048;  // 2^28 elements: far more than any GPU's cache holds.
constexpr int timed_rounds = 21;

// The kernel's fast exponential loses about 1e-7 for each unit below the row's maximum.
constexpr double tolerance = 2e-5;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

auto allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return std::unique_ptr<void, decltype(&cudaFree)>(memory, cudaFree);
}

auto make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event));
  return std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>(event, cudaEventDestroy);
}

void show_compiles(const kiln::Client& client) {
  std::cout << "Asking for softmax by name, twice for each target:\n"
            << "  target   variant   origin          time\n";
  for (const char* target : {"sm_75", "sm_75", "sm_90a", "sm_90a"}) {
    const auto start = std::chrono::steady_clock::now();
    const kiln::Artifact artifact =
        client.compile({.source = kiln::Source::library("softmax"), .target = target});
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    std::cout << "  " << std::left << std::setw(9) << artifact.target() << std::setw(10)
              << artifact.variant() << std::setw(9) << to_string(artifact.origin()) << std::right
              << std::setw(8) << std::fixed << std::setprecision(2) << time.count() << " ms\n";
  }
}

// The largest relative error against a softmax in double precision; infinite if `out` has a NaN.
double worst_error(std::span<const float> in, std::span<const float> out) {
  double worst = 0;
  std::vector<double> powers(columns);
  for (std::size_t first = 0; first < in.size(); first += columns) {
    const auto row = in.subspan(first, columns);
    const double max = std::ranges::max(row);
    double sum = 0;
    for (std::size_t i = 0; i < columns; ++i) sum += powers[i] = std::exp(row[i] - max);
    for (std::size_t i = 0; i < columns; ++i) {
      const double error = std::abs(out[first + i] * sum / powers[i] - 1);
      worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
    }
  }
  return worst;
}

// A random matrix on the device, and room for its softmax.
class Problem {
 public:
  explicit Problem(std::size_t rows) : rows_(rows), values_(rows * columns) {
    std::minstd_rand random(std::random_device{}());
    std::uniform_real_distribution<float> uniform(-8, 8);
    for (float& value : values_) value = uniform(random);
    check(cudaMemcpy(in_.get(), values_.data(), bytes(), cudaMemcpyHostToDevice));
  }

  [[nodiscard]] double error_of(const kiln::Kernel& softmax) const {
    check(cudaMemset(out_.get(), 0xff, bytes()));  // NaN, so that a skipped element shows.
    launch(softmax);
    std::vector<float> result(values_.size());
    check(cudaMemcpy(result.data(), out_.get(), bytes(), cudaMemcpyDeviceToHost));
    return worst_error(values_, result);
  }

  [[nodiscard]] double microseconds_of(const kiln::Kernel& softmax) const {
    const auto start = make_event();
    const auto end = make_event();
    launch(softmax);  // Keeps the GPU busy, so that the time to queue the next one is not counted.
    check(cudaEventRecord(start.get()));
    launch(softmax);
    check(cudaEventRecord(end.get()));
    check(cudaEventSynchronize(end.get()));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()));
    return 1000.0 * milliseconds;
  }

 private:
  [[nodiscard]] std::size_t bytes() const { return rows_ * columns * sizeof(float); }

  // A cluster for each row. The block and the cluster are the library's defaults for the variant.
  void launch(const kiln::Kernel& softmax) const {
    softmax.launch({.grid = rows_ * softmax.default_cluster().x}, in_.get(), out_.get(), rows_,
                   std::size_t{columns});
  }

  std::size_t rows_;
  std::vector<float> values_;
  decltype(allocate(0)) in_ = allocate(bytes());
  decltype(allocate(0)) out_ = allocate(bytes());
};

std::size_t rows_that_fit() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  // Input and output together take at most half of what is free.
  return std::clamp<std::size_t>(free / (4 * columns * sizeof(float)), 1, most_rows);
}

bool run_on_gpu(const kiln::Client& client) {
  // This process has no CUDA context yet, so the answer comes from the daemon's own detection.
  std::cout << "\nThe daemon detected a GPU whose target is " << client.features().target << ".\n";
  const auto softmax = kiln::Source::library("softmax");
  const std::vector<kiln::Kernel> kernels =
      client.kernel_all({{.source = softmax}, {.source = softmax, .without = {"clusters"}}});
  const std::array labels = {"native", "without clusters"};

  const std::size_t rows = rows_that_fit();
  std::cout << "Running it on " << rows << " random rows of " << columns << " columns:\n"
            << "  request            variant    median time   worst error\n"
            << std::flush;
  const Problem problem(rows);

  // In turns, so that a drifting clock speed affects both alike.
  std::array<std::vector<double>, 2> times;
  for (int round = 0; round < timed_rounds; ++round) {
    for (std::size_t i = 0; i < kernels.size(); ++i)
      times.at(i).push_back(problem.microseconds_of(kernels[i]));
  }

  bool correct = true;
  std::array<double, 2> medians{};
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    std::ranges::sort(times.at(i));
    medians.at(i) = times.at(i)[timed_rounds / 2];
    const double error = problem.error_of(kernels[i]);
    correct = correct && error <= tolerance;
    std::cout << "  " << std::left << std::setw(19) << labels.at(i) << std::setw(10)
              << kernels[i].artifact().variant() << std::right << std::fixed << std::setprecision(1)
              << std::setw(9) << medians.at(i) << " us" << std::scientific << std::setw(14) << error
              << '\n';
  }
  if (!correct) {
    std::cerr << "A result differs from the double-precision reference.\n";
    return false;
  }

  std::cout << "Both match a double-precision reference.\n";
  if (kernels[0].artifact().variant() == kernels[1].artifact().variant()) {
    std::cout << "This GPU has no clusters, so both requests got the same variant.\n";
  } else {
    std::cout << "The cluster variant is " << std::fixed << std::setprecision(2)
              << medians[1] / medians[0] << " times as fast as the fallback.\n";
  }
  return true;
}

}  // namespace

int main() try {
  const kiln::Client client;
  show_compiles(client);

  int devices = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&devices); status != cudaSuccess) {
    std::cout << "\nThere is no usable GPU here (" << cudaGetErrorName(status)
              << "), so nothing was launched.\n";
    return 0;
  }
  return run_on_gpu(client) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
