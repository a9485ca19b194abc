#include "client/cli/diagnosis.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "client/internal/internal.hpp"

namespace kiln::cli {
namespace {

using client::internal::Session;

// The daemon never caches a source that uses __TIME__, so no old hit can hide a broken compiler.
Source trial_source() {
  return Source::text(R"(static_assert(sizeof(__TIME__) > 1, "");
__device__ unsigned total;
__global__ void add_up(unsigned step) {
  atomicAdd(&total, step * (blockIdx.x * blockDim.x + threadIdx.x));
})",
                      "doctor.cu");
}

void run_trial_kernel(const Module& module) {
  constexpr unsigned blocks = 2;
  constexpr unsigned threads = 128;
  constexpr unsigned step = 3;
  constexpr unsigned expected = step * threads * (threads - 1) / 2;
  module.kernel().launch({.grid = blocks, .block = threads / blocks}, step);
  if (const auto total = module.read<unsigned>("total"); total != expected)
    throw Error(ErrorCode::driver,
                concat("The kernel gave ", total, " instead of ", expected, "."));
}

class Examination {
 public:
  explicit Examination(const ClientOptions& options) : options_(options) {
    found_.socket = client::internal::socket_of(options);
    std::optional<Session> connection = connect(options);
    find_devices();
    if (!connection) return;
    try {
      const proto::DoctorReply& daemon = found_.daemon.emplace(ask(*connection));
      found_.devices = proto::DoctorReply(daemon).client_devices;
      const Client client(options);
      check_devices(daemon);
      if (daemon.no_compile) {
        note("The daemon runs with --no-compile, so no kernel was compiled or run.");
      } else {
        check_toolchains(daemon);
        check_cache(daemon);
      }
      check_shared_cache(client);
      check_libraries(client);
      if (!daemon.no_compile) run_on_each_device();
    } catch (const Error& error) {
      problem(error.what(), "Stop the daemon with `kiln stop`, and try again with a new one.");
    }
  }

  Diagnosis found() && { return std::move(found_); }

 private:
  // The daemon and this process mostly see the same GPUs, and then find the same things.
  void problem(std::string what, std::string remedy) {
    Problem added{.what = std::move(what), .remedy = std::move(remedy)};
    if (std::ranges::count(found_.problems, added) == 0)
      found_.problems.push_back(std::move(added));
  }
  void note(std::string text) {
    if (std::ranges::count(found_.notes, text) == 0) found_.notes.push_back(std::move(text));
  }

  template <class Attempt>
  void trial(const std::string& name, const Attempt& attempt, std::string remedy) {
    found_.trials.push_back({.name = name});
    try {
      attempt();
      found_.trials.back().passed = true;
    } catch (const Error& error) {
      problem(concat("Could not ", name, ". ", error.what()), std::move(remedy));
    }
  }

  // A trial can never be bundled, so in a recording it would fail every replay.
  // NOLINTNEXTLINE(modernize-use-nodiscard): most trials need only that it does not throw.
  Artifact compile(const Request& request, const std::optional<proto::Device>& device = {}) const {
    proto::GathererPool gatherers;
    client::internal::PendingCompile call(request, gatherers);
    while (true) {
      proto::CompileRequest message = call.message();
      message.target.device = device;
      message.unrecorded = true;
      if (auto artifact = call.accept(client::internal::ask(options_, message))) return *artifact;
    }
  }

  std::optional<Session> connect(const ClientOptions& options) try {
    Session connection = Session::open(options);
    found_.reached_daemon = true;
    found_.daemon_release = connection.welcome().release;
    found_.library_folders = connection.welcome().libraries;
    return connection;
  } catch (const Error& error) {
    problem(error.what(),
            concat("Run `kilnd --socket ", found_.socket,
                   "` in a terminal, where it says why if it cannot start. If a daemon runs "
                   "elsewhere, name its socket in KILN_SOCKET."));
    return std::nullopt;
  }

  void find_devices() try {
    found_.driver_version = client::internal::driver_version();
    for (const proto::Device& device : client::internal::visible_gpus())
      proto::add_plan(found_.devices, device);
    if (found_.devices.empty()) {
      note(
          "The driver shows this process no GPU, so no kernel was run. If there is one, check "
          "CUDA_VISIBLE_DEVICES, and start a container with --gpus all.");
    }
  } catch (const Error& error) {
    if (::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr) {
      note(
          "This process finds no NVIDIA driver (libcuda.so.1), so no kernel was run. If there is "
          "a GPU, install its driver, and start a container with --gpus all.");
    } else {
      problem(error.what(),
              "See that nvidia-smi works; if not, update the driver and reboot. Keep a toolkit's "
              "stubs and compat folders out of LD_LIBRARY_PATH.");
    }
  }

  proto::DoctorReply ask(Session& connection) const {
    proto::DoctorRequest request;
    for (const auto& plan : found_.devices) request.devices.push_back(proto::device_of(*plan));
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"))
      request.visible_devices = visible;
    if (const char* order = std::getenv("CUDA_DEVICE_ORDER")) request.device_order = order;
    return proto::expect<proto::DoctorReply>(connection.ask(std::move(request)));
  }

  void check_devices(const proto::DoctorReply& daemon) {
    for (const auto* plans : {&daemon.client_devices, &daemon.daemon_devices}) {
      for (const auto& plan : *plans) {
        for (const std::string& text : plan->notes) note(text);
        if (plan->problem.empty()) continue;
        problem(concat(proto::describe(proto::device_of(*plan)), " gets no code. ", plan->problem),
                "Give the daemon a toolchain or a bundle that suits this GPU and its driver, or "
                "hide the GPU "
                "with CUDA_VISIBLE_DEVICES.");
      }
    }

    const auto name = [](const auto& plan) { return proto::describe(proto::device_of(*plan)); };
    if (daemon.daemon_devices.empty()) {
      note(concat("The daemon sees no GPU (", daemon.no_device_reason,
                  "), so `kiln compile` needs --target."));
    } else if (!std::ranges::equal(daemon.client_devices, daemon.daemon_devices, {}, name, name)) {
      note(
          concat("The daemon sees other GPUs than this process. Programs get code for their own "
                 "GPU, but `kiln compile` with no --target builds for ",
                 name(daemon.daemon_devices.front()), "."));
    }
  }

  void check_toolchains(const proto::DoctorReply& daemon) {
    for (const std::string& what : daemon.toolkit_problems)
      problem(what, "Install that toolkit again, or remove it or its entry in KILN_TOOLKIT.");
    if (daemon.toolchains.empty()) {
      problem("The daemon has no usable NVRTC, so nothing can be compiled.",
              "Install a CUDA toolkit, or `pip install --target DIR nvidia-cuda-nvrtc "
              "nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt`, and start the daemon with "
              "that folder in KILN_TOOLKIT.");
    }
    for (const auto& each : daemon.toolchains) {
      const proto::ToolchainFacts& toolchain = *each;
      if (!toolchain.has_headers) report_missing_headers(toolchain, daemon);
      if (!toolchain.confined) {
        note(
            "Compiles are not confined: the daemon lacks Landlock or seccomp, so a source that "
            "takes over the compiler "
            "has the daemon's rights. Landlock needs Linux 5.13, landlock in the lsm= boot "
            "list, and a container that allows its system calls.");
      }
      const Request request{.source = trial_source(),
                            .target = concat("sm_", toolchain.newest_capability),
                            .toolchain = toolchain.name};
      trial(
          concat("compile for ", request.target, " with NVRTC ", toolchain.name),
          [&] { compile(request); },
          concat("Check the daemon's --compile-timeout and --compile-memory. If they "
                 "are sound, install Kiln and the toolkit in ",
                 toolchain.folder, " again."));
      check_further_tools(toolchain, request);
    }
  }

  // A whole program of device code needs neither nvJitLink nor nvcc, so having none is no problem.
  void check_further_tools(const proto::ToolchainFacts& toolchain, Request request) {
    if (!toolchain.linker_problem.empty())
      note(concat("Links are refused for CUDA ", toolchain.name, ". ", toolchain.linker_problem));
    if (!toolchain.nvcc_problem.empty())
      note(concat("Sources that need nvcc are refused for CUDA ", toolchain.name, ". ",
                  toolchain.nvcc_problem));
    if (toolchain.nvcc.empty()) return;
    request.compiler = "nvcc";
    trial(
        concat("compile for ", request.target, " with nvcc ", toolchain.name),
        [&] { compile(request); },
        concat("See that ", toolchain.nvcc, " supports ", toolchain.host_compiler,
               ". If it does not, start the daemon with another g++ in NVCC_CCBIN."));
  }

  // Other software brings NVRTC along without headers, which does no harm unless it gets chosen.
  void report_missing_headers(const proto::ToolchainFacts& toolchain,
                              const proto::DoctorReply& daemon) {
    const auto serves = [&](const proto::DevicePlans& plans) {
      return std::ranges::count(plans, toolchain.name, &proto::DevicePlan::toolchain) > 0;
    };
    const std::string what = concat("NVRTC ", toolchain.name, " in ", toolchain.folder,
                                    " has no headers, such as <cuda_fp16.h> and <cuda/std/...>.");
    if (&toolchain == daemon.toolchains.front().get() || serves(daemon.client_devices) ||
        serves(daemon.daemon_devices)) {
      problem(what, "Install the CUDA runtime's and CCCL's headers of that version beside it.");
    } else {
      note(what);
    }
  }

  void check_cache(const proto::DoctorReply& daemon) {
    if (daemon.cache_folder.empty()) {
      problem("The daemon has no cache folder, so its kernels are lost when it exits.",
              "Start it with KILN_CACHE_DIR or HOME set.");
    } else if (!daemon.cache_problem.empty()) {
      problem("The cache cannot be written. " + daemon.cache_problem,
              "Give the daemon's user that folder and room on its disk, or start the daemon with "
              "another in KILN_CACHE_DIR.");
    }
  }

  void check_shared_cache(const Client& client) {
    if (client.stats().shared_cache != "down") return;
    problem("The shared cache is down, so this node compiles everything by itself.",
            "The daemon's log says why it cannot use the server that --shared-cache names.");
  }

  void check_libraries(const Client& client) {
    found_.listing = client.list();
    for (const std::string& what : found_.listing.problems)
      problem(what, "Mend that library; the daemon sees the change with no restart.");
  }

  void run_on_each_device() {
    for (std::size_t i = 0; i < found_.devices.size(); ++i) {
      if (!found_.devices[i]->problem.empty()) continue;
      const auto run = [&] {
        kiln::client::internal::on_gpu(static_cast<int>(i), [&] {
          run_trial_kernel(
              Module(compile({.source = trial_source()}, proto::device_of(*found_.devices[i]))));
        });
      };
      trial(concat("run a kernel on GPU ", i), run,
            "Mend any failed compile first. Then look in nvidia-smi for a GPU that is full or in "
            "exclusive use, and in dmesg for Xid errors.");
    }
  }

  const ClientOptions& options_;
  Diagnosis found_;
};

}  // namespace

Diagnosis diagnose(const ClientOptions& options) {
  return Examination(options).found();
}

}  // namespace kiln::cli
