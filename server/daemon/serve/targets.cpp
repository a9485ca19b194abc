#include "server/daemon/serve/targets.hpp"

#include "base/text.hpp"
#include "server/daemon/resolve/host_flags.hpp"

namespace kiln::server {
namespace {

// What -arch and its like name. It counts only if nothing else decides the target.
std::string target_in_flags(const proto::CompileRequest& request) {
  if (request.strict || request.target.device || !proto::is_native(request.target.target))
    return {};
  std::vector<std::string> flags = request.flags;
  return take_host_flags(flags).only_target();
}

}  // namespace

Async<Targets> TargetChooser::choose_for(const proto::CompileRequest& request,
                                         const Caller& caller) {
  return targets_for(request.target, target_in_flags(request), caller);
}

Async<Targets> TargetChooser::targets_for(proto::TargetRequest request, std::string without_gpu,
                                          const Caller& caller) {
  if (proto::is_native(request.target) && !request.device) {
    const DeviceView view{request.visible_devices, request.device_order};
    const LocalDevices local = co_await devices_.devices(view, caller);
    if (!local.devices.empty()) {
      request.device = local.devices.front();
    } else if (!without_gpu.empty()) {
      request.target = std::move(without_gpu);
    } else {
      throw Error(ErrorCode::no_device,
                  concat("There is no GPU to compile for (", local.problem,
                         ") and no target was given. Name one, as in --target sm_90a."));
    }
  }

  Targets targets;
  std::optional<Choice> compilable;
  for (auto toolchains = toolchains_.state(); !compilable;) {
    try {
      compilable = choose(request, *toolchains);
      break;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported_target) throw;
      targets.why_no_compile = error.what();
    }
    if (settings_.no_compile) break;
    // That error says what to install, and the user may have done so since the daemon last looked.
    const auto look_again = [&] { return toolchains_.find_new(); };
    const auto now = co_await run_on(files_, io_, caller, look_again);
    if (std::exchange(toolchains, now) != now) continue;
    if (bundles_.size() == 0) throw Error(ErrorCode::unsupported_target, targets.why_no_compile);
    break;
  }

  if (compilable && !settings_.no_compile) {
    targets.why_no_compile.clear();
    targets.choices.push_back(std::move(*compilable));
  } else {
    if (settings_.no_compile)
      targets.why_no_compile =
          "The daemon runs with --no-compile, so add it to a bundle with `kiln warm --output`.";
    targets.choices = choose_prebuilt(request, bundles_.targets(), compilable);
  }
  targets.asked = std::move(request);
  co_return targets;
}

Async<TargetFeatures> TargetChooser::features(const proto::TargetRequest& request,
                                              const Caller& caller) {
  // What a named target has does not depend on a toolchain for it being installed.
  proto::Target target;
  if (proto::is_native(request.target)) {
    const Targets targets = co_await targets_for(request, "", caller);
    target = targets.choices.front().target;
  } else {
    target = proto::Target::parse(request.target);
  }
  const auto set = proto::FeatureSet::of(target, request.without);
  TargetFeatures reply;
  reply.target = target.name();
  for (const proto::Feature& feature : proto::all_features())
    reply.features.emplace_back(feature.name, set.has(feature));
  co_return reply;
}

}  // namespace kiln::server
