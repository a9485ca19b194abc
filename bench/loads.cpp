// From source text to a loaded kernel, by Kiln or by raw NVRTC. driver/peers.py is the same for the
// Python peers.
#include <ctime>
#include <fstream>
#include <optional>
#include <stdexcept>

#include <kiln/client.hpp>

#include "base/file.hpp"
#include "bench/gpu.hpp"
#include "bench/measurements.hpp"
#include "proto/values/limits.hpp"
#include "server/worker/tools/nvrtc.hpp"
#include "tests/support/raw_nvrtc.hpp"

namespace kiln::bench {
namespace {

// A job with its compiler flags, which are the lines of the file PATH.flags if there is one.
struct Order {
  explicit Order(Job from) : job(std::move(from)) {
    std::ifstream file(job.path + ".flags");
    for (std::string flag; std::getline(file, flag);) flags.push_back(flag);
  }

  Job job;
  std::vector<std::string> flags;
};

std::vector<Order> read_orders() {
  std::vector<Order> orders;
  for (Job& job : read_jobs()) orders.emplace_back(std::move(job));
  return orders;
}

class ThroughKiln {
 public:
  ThroughKiln(const Gpu* gpu, std::string target) : gpu_(gpu), target_(std::move(target)) {}

  void load(const Order& order) {
    if (gpu_ != nullptr) {
      gpu_->finish_loading(client().kernel(request(order)).function());
    } else {
      std::ignore = client().compile(request(order));
    }
  }

  void load_together(const std::vector<Order>& orders) {
    std::vector<Request> requests;
    requests.reserve(orders.size());
    for (const Order& order : orders) requests.push_back(request(order));
    if (gpu_ != nullptr) {
      for (const Kernel& kernel : client().kernel_all(requests))
        gpu_->finish_loading(kernel.function());
    } else {
      std::ignore = client().compile_all(requests);
    }
  }

 private:
  // The first kernel pays for the connection.
  const Client& client() { return client_ ? *client_ : client_.emplace(); }

  [[nodiscard]] Request request(const Order& order) const {
    Request made = order.job.request(gpu_ != nullptr ? "" : target_);
    made.flags = order.flags;
    return made;
  }

  const Gpu* gpu_;
  std::string target_;
  std::optional<Client> client_;
};

// The least that an application could write for itself. Its key ignores headers and the compiler,
// and nothing checks an entry, so it is a floor for a cache of NVRTC's own cubins.
class ThroughNvrtc {
 public:
  ThroughNvrtc(const Gpu* gpu, std::string target, std::string folder, bool uses_pch)
      : gpu_(gpu), target_(std::move(target)), folder_(std::move(folder)), uses_pch_(uses_pch) {}

  void load(const Order& order) {
    const Job& job = order.job;
    const std::size_t key = std::hash<std::string>()(job.code + job.kernel + job.define);
    const std::string path = join_path(folder_, std::to_string(key));
    std::string entry;
    try {
      entry = read_file(path, proto::limits::frame_bytes).bytes;
    } catch (const Error&) {
      entry = compile(job, order.flags);
      replace_file(path, entry);
    }
    if (gpu_ != nullptr)
      gpu_->finish_loading(gpu_->load(entry, entry.substr(entry.rfind('\n') + 1)));
  }

 private:
  // Gives the cubin, a newline and the kernel's symbol.
  std::string compile(const Job& job, std::vector<std::string> options) {
    if (!nvrtc_) nvrtc_.emplace(toolkit_.nvrtc, toolkit_.builtins);
    options.push_back("--gpu-architecture=" + target_);
    if (uses_pch_) options.insert(options.end(), {"--pch", "--pch-dir=" + folder_});
    if (!job.include_dir.empty()) options.push_back("-I" + job.include_dir);
    for (const std::string& folder : toolkit_.include_dirs) options.push_back("-I" + folder);
    if (!job.define.empty()) options.push_back("-D" + job.define);
    std::ranges::move(nvrtc_->own_options(), std::back_inserter(options));
    const auto output = nvrtc_->outputs_of(nvrtc_->call(
        {.source = job.code, .name = "source.cu", .expressions = {&job.kernel, 1}}, options));
    if (!output.succeeded) throw std::runtime_error(output.log);
    // Only the log tells that NVRTC used a precompiled header. The driver looks for this file.
    if (uses_pch_) replace_file(join_path(folder_, "last.log"), output.log);
    return output.cubin + '\n' + output.symbols.at(0);
  }

  const Gpu* gpu_;
  std::string target_;
  std::string folder_;
  bool uses_pch_;
  server::Toolkit toolkit_ = test::first_toolkit();
  std::optional<server::Nvrtc> nvrtc_;
};

// `time_batch` gives the seconds that a batch of orders took.
template <class TimeBatch>
void serve_batches(const TimeBatch& time_batch) {
  print("ready", {});
  for (std::vector<Order> orders = read_orders(); !orders.empty(); orders = read_orders()) {
    const std::clock_t cpu_before = std::clock();
    const std::vector<double> seconds = time_batch(orders);
    const double cpu = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
    print("seconds", seconds);
    print("cpu", {cpu});
  }
}

template <class Way>
void serve_one_by_one(Way way) {
  serve_batches([&](const std::vector<Order>& orders) {
    std::vector<double> seconds;
    seconds.reserve(orders.size());
    for (const Order& order : orders) seconds.push_back(seconds_for([&] { way.load(order); }));
    return seconds;
  });
}

void serve_together(ThroughKiln way) {
  serve_batches([&](const std::vector<Order>& orders) {
    return std::vector{seconds_for([&] { way.load_together(orders); })};
  });
}

}  // namespace

void time_loads(const Arguments& arguments) {
  std::optional<Gpu> opened;
  const Gpu* gpu = arguments[1] == "device" ? &opened.emplace() : nullptr;
  const std::string target = gpu != nullptr ? gpu->target() : arguments[1];
  if (arguments[0] == "kiln") {
    serve_one_by_one(ThroughKiln(gpu, target));
  } else if (arguments[0] == "kiln-all") {
    serve_together(ThroughKiln(gpu, target));
  } else {
    serve_one_by_one(ThroughNvrtc(gpu, target, arguments[2], arguments[0] == "nvrtc-pch"));
  }
}

}  // namespace kiln::bench
