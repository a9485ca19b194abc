#include "bench/gpu.hpp"

#include <iomanip>
#include <iostream>

#include <kiln/client.hpp>

#include "bench/measurements.hpp"
#include "tests/fake_driver/allocations.hpp"
#include "tests/support/raw_nvrtc.hpp"

namespace kiln::bench {

namespace cuda = client::cuda;

Gpu::Gpu() : driver_(cuda::Driver::load()) {
  constexpr std::string_view action = "open the GPU";
  CUctx_st* context = nullptr;
  driver_.check(driver_.init(0), action);
  driver_.check(driver_.get_device(&device_, 0), action);
  driver_.check(driver_.retain_primary_context(&context, device_), action);
  driver_.check(driver_.set_context(context), action);
}

std::string Gpu::name() const {
  std::array<char, 256> text{};
  driver_.check(driver_.get_device_name(text.data(), text.size() - 1, device_), "name the GPU");
  return text.data();
}

std::string Gpu::target() const {
  int major = 0;
  int minor = 0;
  constexpr std::string_view action = "query the GPU";
  driver_.check(driver_.get_device_attribute(&major, cuda::capability_major, device_), action);
  driver_.check(driver_.get_device_attribute(&minor, cuda::capability_minor, device_), action);
  return "sm_" + std::to_string((10 * major) + minor) + (major >= 9 ? "a" : "");
}

CUfunc_st* Gpu::load(const std::string& cubin, const std::string& symbol) const {
  CUmod_st* module = nullptr;
  CUfunc_st* function = nullptr;
  driver_.check(driver_.load_module(&module, cubin.data()), "load a cubin");
  driver_.check(driver_.get_function(&function, module, symbol.c_str()), "find a kernel");
  return function;
}

void Gpu::finish_loading(CUfunc_st* function) const {
  int blocks = 0;
  driver_.check(driver_.count_resident_blocks(&blocks, function, 128, 0), "query occupancy");
}

void describe_machine(const Arguments& /*arguments*/) {
  std::string name;
  std::string target = "sm_90a";
  try {
    const Gpu gpu;
    name = gpu.name();
    target = gpu.target();
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
  }
  const server::Toolkit toolkit = test::first_toolkit();
  std::cout << R"({"gpu": )" << std::quoted(name) << R"(, "target": )" << std::quoted(target)
            << R"(, "nvrtc": ")" << toolkit.version / 1000 << '.' << toolkit.version % 1000 / 10
            << R"(", "include_dirs": [)";
  for (std::size_t i = 0; i < toolkit.include_dirs.size(); ++i)
    std::cout << (i > 0 ? "," : "") << std::quoted(toolkit.include_dirs[i]);
  std::cout << "]}\n";
}

// The job is the plain kernel. With n = 0 it touches no memory.
void time_launches(const Arguments& arguments) {
  const Gpu gpu;
  const cuda::Driver& driver = gpu.driver();
  const Kernel kernel = Client().kernel(read_jobs().at(0).request(""));
  CUfunc_st* function = kernel.function();
  const int n = 0;
  const float a = 1;
  const float* nowhere = nullptr;

  // Few enough for the driver's queue, so that no launch waits for the GPU.
  constexpr int batch = 200;
  std::size_t allocations = 0;
  const auto time_batch = [&](const auto& launch) {
    const std::size_t before = test::allocations();
    const double seconds = seconds_for([&] {
      for (int i = 0; i < batch; ++i) launch();
    });
    allocations = test::allocations() - before;
    driver.check(driver.synchronize_stream(nullptr), "run the kernels");
    return seconds / batch;
  };

  std::vector<double> kiln_seconds;
  std::vector<double> kiln_allocations;
  std::vector<double> driver_seconds;
  for (int round = std::stoi(arguments[0]); round > 0; --round) {
    driver_seconds.push_back(time_batch([&] {
      const cuda::Launch config{.grid = 1, .block = 128};
      const std::array<const void*, 4> pointers = {&n, &a, static_cast<const void*>(&nowhere),
                                                   static_cast<const void*>(&nowhere)};
      const cuda::Result result = driver.launch(&config, function, pointers.data(), nullptr);
      if (result != 0) driver.check(result, "launch");
    }));
    kiln_seconds.push_back(
        time_batch([&] { kernel.launch({.grid = 1, .block = 128}, n, a, nowhere, nowhere); }));
    kiln_allocations.push_back(static_cast<double>(allocations));
  }
  print("kiln", kiln_seconds);
  print("allocations", kiln_allocations);
  print("driver", driver_seconds);
}

}  // namespace kiln::bench
