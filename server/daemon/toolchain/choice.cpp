#include "server/daemon/toolchain/choice.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln::server {
namespace {

using proto::Device;
using proto::Target;

constexpr int oldest_capability = 50;
constexpr int oldest_capability_of_cuda_13 = 75;

[[noreturn]] void refuse(const std::string& message) {
  throw Error(ErrorCode::unsupported_target, message);
}

std::string describe(std::span<const ToolchainPtr> toolchains) {
  std::vector<std::string> parts;
  for (const ToolchainPtr& each : toolchains) {
    const auto [oldest, newest] = std::ranges::minmax(each->capabilities);
    parts.push_back(concat("NVRTC ", each->name(), " (sm_", oldest, " to sm_", newest, ")"));
  }
  return join(parts, " and ");
}

std::string how_to_install(int major) {
  const std::string_view packages =
      major <= 12 ? "nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-cccl-cu12 "
                    "nvidia-cuda-nvcc-cu12"
                  : "nvidia-cuda-nvrtc nvidia-cuda-runtime nvidia-cuda-cccl nvidia-cuda-crt";
  return concat("(`pip install --target DIR ", packages,
                "` will do) and name its folder in KILN_TOOLKIT.");
}

std::vector<ToolchainPtr> candidates(const std::string& pin, const Toolchains::State& state) {
  if (state.usable.empty()) {
    refuse(concat("The daemon found no usable NVRTC. Install a CUDA toolkit ", how_to_install(13),
                  state.problems.empty() ? "" : "\n", join(state.problems, "\n")));
  }
  std::vector<ToolchainPtr> pinned = state.usable;
  if (pin.empty()) return pinned;

  std::erase_if(pinned, [&](const ToolchainPtr& each) { return !matches_pin(each->name(), pin); });
  if (pinned.empty()) {
    refuse(concat(
        "The request pins toolchain ", pin, ", but the daemon has ", describe(state.usable),
        ". Install that CUDA toolkit and name its folder in KILN_TOOLKIT, or drop the pin."));
  }
  return pinned;
}

ToolchainPtr first_fit(std::span<const ToolchainPtr> toolchains, const Target& target,
                       const std::optional<Device>& device) {
  const auto found = std::ranges::find_if(toolchains, [&](const ToolchainPtr& each) {
    return each->supports(target) &&
           (!device || proto::driver_loads(*device, each->version, target.format));
  });
  return found != toolchains.end() ? *found : nullptr;
}

// The wheels' names give the newest release of CUDA 12 or 13, which suits only some drivers.
std::string remedy_for_old_driver(int driver_version, Format format) {
  if (driver_version < 12000) return "Update the driver to one that supports CUDA 12 or newer.";
  if (format == Format::ptx) {
    return concat(
        "Update the driver, ask for an sm_ target, or install a CUDA toolkit no newer than ",
        proto::cuda_version_name(driver_version), " and name its folder in KILN_TOOLKIT.");
  }
  const int major = driver_version / 1000;
  return concat("Update the driver, or install a CUDA ", major, " toolkit ", how_to_install(major));
}

[[noreturn]] void explain_no_fit(std::span<const ToolchainPtr> toolchains, const Target& target,
                                 const proto::TargetRequest& request) {
  if (target.capability < oldest_capability) {
    refuse(concat(target.name(), " is older than sm_", oldest_capability,
                  ", the oldest target that Kiln supports."));
  }
  const ToolchainPtr too_new = first_fit(toolchains, target, std::nullopt);
  if (request.device && too_new) {
    refuse(concat(proto::driver_too_old(*request.device, too_new->version, target), " ",
                  remedy_for_old_driver(request.device->driver_version, target.format)));
  }

  const std::string problem =
      concat("No toolchain compiles for ", target.name(), ": ",
             request.toolchain.empty() ? "the daemon has " : "the request pins ",
             describe(toolchains), ". ");
  const auto lists_older = [&](const ToolchainPtr& each) {
    return std::ranges::min(each->capabilities) < target.capability;
  };
  if (target.capability < oldest_capability_of_cuda_13 &&
      std::ranges::none_of(toolchains, lists_older)) {
    refuse(concat(problem, "CUDA 13 dropped every target below sm_75, so install CUDA 12.9 ",
                  how_to_install(12)));
  }
  refuse(concat(problem, "Check the name, or install a CUDA toolkit that has it ",
                how_to_install(13)));
}

// What a GPU can run, best first: its own targets, then older cubins, then PTX.
std::vector<Target> targets_for(int capability, std::span<const ToolchainPtr> toolchains) {
  std::vector<int> known;
  for (const ToolchainPtr& each : toolchains)
    known.insert(known.end(), each->capabilities.begin(), each->capabilities.end());
  std::ranges::sort(known, std::greater());

  std::vector<Target> targets = {Target::native(capability)};
  for (const Format format : {Format::cubin, Format::ptx}) {
    for (const int older : known) {
      for (const Target::Scope scope : {Target::Scope::family, Target::Scope::plain}) {
        const Target target{.capability = older, .scope = scope, .format = format};
        if (target.exists() && target.runs_on(capability)) targets.push_back(target);
      }
    }
  }
  return targets;
}

Choice choose_native(const proto::TargetRequest& request, const Device& device,
                     std::span<const ToolchainPtr> toolchains) {
  const Target native = Target::native(device.capability);
  if (device.capability < oldest_capability) explain_no_fit(toolchains, native, request);

  for (const Target& target : targets_for(device.capability, toolchains)) {
    Choice choice{.target = target,
                  .features = {},
                  .toolchain = first_fit(toolchains, target, device),
                  .notes = {}};
    if (!choice.toolchain) continue;
    if (target != native) {
      choice.notes.push_back(concat(
          "No toolchain that the driver accepts has ", native.name(), ", so ",
          proto::describe(device), " gets ", target.name(),
          target.format == Format::ptx ? " PTX, which the driver compiles as it loads" : " code",
          ". A newer CUDA toolkit would use all of this GPU."));
    }
    return choice;
  }
  explain_no_fit(toolchains, native, request);
}

// No need to install anything if the pin alone is in the way.
void check_pin(const proto::TargetRequest& request, std::span<const ToolchainPtr> pinned,
               std::span<const ToolchainPtr> all) {
  const bool native = proto::is_native(request.target) && request.device;
  const std::vector<Target> targets = native ? targets_for(request.device->capability, all)
                                             : std::vector{Target::parse(request.target)};
  ToolchainPtr other;
  for (const Target& target : targets) {
    if (first_fit(pinned, target, request.device)) return;
    if (!other) other = first_fit(all, target, request.device);
  }
  if (!other) return;
  refuse(concat("The request pins ", describe(pinned), ", which has no ", targets.front().name(),
                " code", request.device ? " that this driver loads" : "",
                ". Drop the pin, and NVRTC ", other->name(), " compiles it."));
}

Choice choose_named(const proto::TargetRequest& request, std::span<const ToolchainPtr> toolchains) {
  const Target target = Target::parse(request.target);
  if (request.device) proto::require_runs_on(target, *request.device);
  const ToolchainPtr toolchain = first_fit(toolchains, target, request.device);
  if (!toolchain) explain_no_fit(toolchains, target, request);
  return {.target = target, .features = {}, .toolchain = toolchain, .notes = {}};
}

}  // namespace

Choice choose(const proto::TargetRequest& request, const Toolchains::State& toolchains) {
  const std::vector<ToolchainPtr> allowed = candidates(request.toolchain, toolchains);
  if (!request.toolchain.empty()) check_pin(request, allowed, toolchains.usable);
  Choice choice = proto::is_native(request.target) && request.device
                      ? choose_native(request, *request.device, allowed)
                      : choose_named(request, allowed);
  choice.features = proto::FeatureSet::of(choice.target, request.without);
  return choice;
}

std::vector<Choice> choose_prebuilt(const proto::TargetRequest& request,
                                    std::span<const Target> bundled,
                                    const std::optional<Choice>& compilable) {
  std::vector<Target> targets;
  if (proto::is_native(request.target) && request.device) {
    const int capability = request.device->capability;
    targets.assign(bundled.begin(), bundled.end());
    targets.push_back(Target::native(capability));
    if (compilable) targets.push_back(compilable->target);
    std::erase_if(targets, [&](const Target& target) { return !target.runs_on(capability); });
    std::ranges::sort(targets, std::greater(), [](const Target& target) {
      return std::tuple(target.format == Format::cubin, target.capability, target.scope);
    });
    targets.erase(std::ranges::unique(targets).begin(), targets.end());
  } else {
    targets.push_back(Target::parse(request.target));
    if (request.device) proto::require_runs_on(targets.front(), *request.device);
  }

  std::vector<Choice> choices;
  for (const Target& target : targets) {
    Choice& choice = choices.emplace_back();
    choice.target = target;
    choice.features = proto::FeatureSet::of(target, request.without);
    if (compilable && compilable->target == target) choice.toolchain = compilable->toolchain;
    if (target != targets.front() && request.device) {
      choice.notes.push_back(concat("Nothing was built ahead of time for ", targets.front().name(),
                                    ", so ", proto::describe(*request.device), " gets code for ",
                                    target.name(), "."));
    }
  }
  return choices;
}

bool matches_pin(std::string_view toolchain, std::string_view pin) {
  return pin.empty() || toolchain == pin || toolchain.starts_with(concat(pin, '.'));
}

}  // namespace kiln::server
