// From source text to a loaded kernel, by Kiln or by raw NVRTC. driver/peers.py is the same for the
// Python peers.
#include <ctime>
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

class ThroughKiln {
 public:
  ThroughKiln(const Gpu* gpu, std::string target) : gpu_(gpu), target_(std::move(target)) {}

  void load(const Job& job) {
    if (!client_) client_.emplace();  // The first kernel pays for the connection.
    if (gpu_ != nullptr) {
      gpu_->finish_loading(client_->kernel(job.request("")).function());
    } else {
      std::ignore = client_->compile(job.request(target_));
    }
  }

 private:
  const Gpu* gpu_;
  std::string target_;
  std::optional<Client> client_;
};

// The least that an application could write for itself. Its key ignores headers and the compiler,
// and nothing checks an entry, so it is a floor for a cache of NVRTC's own cubins.
class ThroughNvrtc {
 public:
  ThroughNvrtc(const Gpu* gpu, std::string target, std::string folder)
      : gpu_(gpu), target_(std::move(target)), folder_(std::move(folder)) {}

  void load(const Job& job) {
    const std::size_t key = std::hash<std::string>()(job.code + job.kernel + job.define);
    const std::string path = join_path(folder_, std::to_string(key));
    std::string entry;
    try {
      entry = read_file(path, proto::limits::frame_bytes).bytes;
    } catch (const Error&) {
      entry = compile(job);
      replace_file(path, entry);
    }
    if (gpu_ != nullptr)
      gpu_->finish_loading(gpu_->load(entry, entry.substr(entry.rfind('\n') + 1)));
  }

 private:
  // Gives the cubin, a newline and the kernel's symbol.
  std::string compile(const Job& job) {
    if (!nvrtc_) nvrtc_.emplace(toolkit_.nvrtc, toolkit_.builtins);
    std::vector<std::string> options = {"--gpu-architecture=" + target_};
    if (!job.include_dir.empty()) options.push_back("-I" + job.include_dir);
    for (const std::string& folder : toolkit_.include_dirs) options.push_back("-I" + folder);
    if (!job.define.empty()) options.push_back("-D" + job.define);
    const auto output = nvrtc_->compile(job.code, "source.cu", options, {&job.kernel, 1}).outputs;
    if (!output.succeeded) throw std::runtime_error(output.log);
    return output.cubin + '\n' + output.symbols.at(0);
  }

  const Gpu* gpu_;
  std::string target_;
  std::string folder_;
  server::Toolkit toolkit_ = test::first_toolkit();
  std::optional<server::Nvrtc> nvrtc_;
};

template <class Way>
void serve_batches(Way way) {
  print("ready", {});
  for (std::vector<Job> jobs = read_jobs(); !jobs.empty(); jobs = read_jobs()) {
    std::vector<double> seconds;
    seconds.reserve(jobs.size());
    const std::clock_t cpu_before = std::clock();
    for (const Job& job : jobs) seconds.push_back(seconds_for([&] { way.load(job); }));
    const double cpu = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
    print("seconds", seconds);
    print("cpu", {cpu});
  }
}

}  // namespace

void time_loads(const Arguments& arguments) {
  std::optional<Gpu> opened;
  const Gpu* gpu = arguments[1] == "device" ? &opened.emplace() : nullptr;
  const std::string target = gpu != nullptr ? gpu->target() : arguments[1];
  if (arguments[0] == "kiln") {
    serve_batches(ThroughKiln(gpu, target));
  } else {
    serve_batches(ThroughNvrtc(gpu, target, arguments[2]));
  }
}

}  // namespace kiln::bench
