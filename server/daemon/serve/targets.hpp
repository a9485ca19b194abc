#pragma once

#include "server/daemon/settings/settings.hpp"
#include "server/daemon/store/bundle/bundles.hpp"
#include "server/daemon/toolchain/choice.hpp"
#include "server/daemon/toolchain/device_cache.hpp"

namespace kiln::server {

/// What a request may be answered with.
struct Targets {
  proto::TargetRequest asked;  ///< With the device filled in.

  /// The best first. There is only one, unless the daemon cannot compile for the request.
  std::vector<Choice> choices;
  std::string why_no_compile;  ///< Empty if it can.
};

/// Picks the target and the toolchain for each request. Its arguments must outlive it.
class TargetChooser {
 public:
  /// `files` runs what blocks.
  TargetChooser(asio::io_context& io, const Settings& settings, Toolchains& toolchains,
                const Bundles& bundles, WorkQueue& files)
      : io_(io),
        settings_(settings),
        toolchains_(toolchains),
        bundles_(bundles),
        files_(files),
        devices_(io) {}

  /// Throws Error if neither a toolchain nor a bundle could have code for the request.
  Async<Targets> choose_for(const proto::CompileRequest& request, const Caller& caller);

  Async<TargetFeatures> features(const proto::TargetRequest& request, const Caller& caller);

  DeviceCache& devices() { return devices_; }

 private:
  /// `without_gpu` is the target for a native request if there is no GPU; empty for none.
  Async<Targets> targets_for(proto::TargetRequest request, std::string without_gpu,
                             const Caller& caller);

  asio::io_context& io_;
  const Settings& settings_;
  Toolchains& toolchains_;
  const Bundles& bundles_;
  WorkQueue& files_;
  DeviceCache devices_;
};

}  // namespace kiln::server
