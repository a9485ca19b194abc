#include <bit>

#include <kiln/client.hpp>

#include "bench/gpu.hpp"
#include "bench/measurements.hpp"

namespace kiln::bench {

// The job is the plain kernel. Each way does all that a caller with varying sizes does for a
// launch.
void time_tuned_launches(const Arguments& arguments) {
  const Gpu gpu;
  const client::cuda::Driver& driver = gpu.driver();
  const int n = 128;
  const float a = 1;
  client::cuda::DeviceAddress memory = 0;
  driver.check(driver.allocate(&memory, n * sizeof(float)), "allocate memory");
  auto* const y = std::bit_cast<float*>(memory);

  const Client client;
  const Request request = read_jobs().at(0).request("");
  const Kernel plain = client.kernel(request);
  const Tuner tuner =
      client.autotune(request, {.parameters = {{"BLOCK", {128, 256}}}, .block = "BLOCK"});
  const auto grid = [&](const Config& config) {
    return (n + config["BLOCK"] - 1) / config["BLOCK"];
  };
  const Tuned& tuned =
      tuner.tune({.key = {bucket(n)}, .grid = grid, .outputs = {{y, n}}}, n, a, y, y);
  const std::int64_t block = tuned.config["BLOCK"];

  constexpr int batch = 200;  // Few enough for the driver's queue.
  const auto time_batch = [&](const auto& launch) {
    const double seconds = seconds_for([&] {
      for (int i = 0; i < batch; ++i) launch();
    });
    driver.check(driver.synchronize_stream(nullptr), "run the kernels");
    return seconds / batch;
  };
  std::array<std::vector<double>, 3> seconds;
  for (int round = std::stoi(arguments[0]); round > 0; --round) {
    seconds[0].push_back(
        time_batch([&] { plain.launch({.grid = 1, .block = block}, n, a, y, y); }));
    seconds[1].push_back(
        time_batch([&] { tuned.kernel.launch({.grid = grid(tuned.config)}, n, a, y, y); }));
    seconds[2].push_back(time_batch([&] {
      tuner.launch({.key = {bucket(n)}, .grid = grid, .outputs = {{y, n}}}, n, a, y, y);
    }));
  }
  print("plain", seconds[0]);
  print("Tuned::kernel", seconds[1]);
  print("Tuner::launch", seconds[2]);
}

}  // namespace kiln::bench
