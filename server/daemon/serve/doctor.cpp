#include "server/daemon/serve/doctor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/sandbox_support.hpp"
#include "base/text.hpp"
#include "server/daemon/toolchain/choice.hpp"

namespace kiln::server {
namespace {

proto::DevicePlans plans_for(std::span<const proto::Device> devices,
                             const Toolchains::State& toolchains) {
  proto::DevicePlans plans;
  for (const proto::Device& device : devices) {
    proto::DevicePlan& plan = proto::add_plan(plans, device);
    try {
      const Choice choice = choose({.device = device}, toolchains);
      plan.target = choice.target.name();
      plan.toolchain = choice.toolchain->name();
      plan.notes = choice.notes;
    } catch (const Error& error) {
      plan.problem = error.what();
    }
  }
  return plans;
}

proto::DevicePlans plans_for(std::span<const proto::Device> devices, const Bundles& bundles) {
  proto::DevicePlans plans;
  for (const proto::Device& device : devices) {
    proto::DevicePlan& plan = proto::add_plan(plans, device);
    if (const Entry* best = bundles.best_for(device)) {
      plan.target = best->summary.target;
      plan.toolchain = best->artifact->toolchain;
    } else {
      plan.problem =
          "The daemon does not compile, and no bundle has code that this GPU and its driver can "
          "run.";
    }
  }
  return plans;
}

std::unique_ptr<proto::ToolchainFacts> facts_of(const Toolchain& toolchain,
                                                const orders::NvccT& nvcc) {
  auto facts = std::make_unique<proto::ToolchainFacts>();
  facts->name = toolchain.name();
  facts->folder = folder_of(toolchain.toolkit.nvrtc);
  facts->oldest_capability = std::ranges::min(toolchain.capabilities);
  facts->newest_capability = std::ranges::max(toolchain.capabilities);
  facts->has_headers = toolchain.toolkit.has_headers;
  facts->confined = can_confine();
  facts->nvcc = nvcc.program;
  facts->host_compiler = nvcc.host_compiler;
  facts->nvcc_problem = nvcc.problem;
  facts->linker_problem = toolchain.linker_problem;
  return facts;
}

// Permissions say nothing of a full disk or a quota, so it takes a real write.
std::string why_not_writable(const std::string& folder) try {
  make_private_folders(folder);
  std::string path = folder + "/trial-XXXXXX";
  const Descriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw system_error("Cannot create a file in " + folder);
  ::unlink(path.c_str());
  const std::string page(4096, 'x');
  if (::write(file.get(), page.data(), page.size()) < 0)
    throw system_error("Cannot write to a file in " + folder);

  // A daemon that once ran as another user leaves these behind.
  for (const std::string& part : {folder + "/ledger", folder + "/entries"}) {
    if (::access(part.c_str(), W_OK) != 0 && errno != ENOENT)
      throw system_error("Cannot write to " + part);
  }
  return {};
} catch (const Error& error) {
  return error.what();
}

}  // namespace

proto::DoctorReply examine_daemon(const proto::DoctorRequest& request, const LocalDevices& local,
                                  const Settings& settings, Toolchains& toolchains,
                                  const Bundles& bundles, const DiskTier& disk, Host& host) {
  const auto state = toolchains.find_new();
  proto::DoctorReply reply;
  reply.pid = static_cast<std::uint32_t>(::getpid());
  const auto plan = [&](std::span<const proto::Device> devices) {
    return settings.no_compile ? plans_for(devices, bundles) : plans_for(devices, *state);
  };
  reply.client_devices = plan(request.devices);
  reply.daemon_devices = plan(local.devices);
  reply.no_compile = settings.no_compile;
  reply.bundle_entries = bundles.size();
  reply.no_device_reason = local.problem;

  for (const ToolchainPtr& toolchain : state->usable)
    reply.toolchains.push_back(facts_of(*toolchain, host.nvcc_for(*toolchain)->description));
  reply.toolkit_problems = state->problems;
  for (const std::string& named : settings.toolkits) {
    if (toolkits_under(named).empty())
      reply.toolkit_problems.push_back(named + " is named as a toolkit, but holds no NVRTC.");
  }

  reply.cache_folder = settings.cache_dir;
  reply.cache_bytes = disk.bytes();
  reply.cache_limit = settings.cache_size;
  if (!settings.cache_dir.empty()) reply.cache_problem = why_not_writable(settings.cache_dir);
  return reply;
}

}  // namespace kiln::server
