#pragma once

#include <string>
#include <vector>

#include "proto/features.hpp"
#include "proto/wire/messages.hpp"
#include "server/target/toolchains.hpp"

namespace kiln::server {

/// What to build for, and with what.
struct Choice {
  proto::Target target;
  proto::FeatureSet features;
  ToolchainPtr toolchain;
  std::vector<std::string> notes;
};

/// A target that is spelled out is taken as it is. For a native one, `request` must have a device.
/// The toolchain is the first that supports the target and whose code that device's driver can
/// load. Throws Error, saying what to install, if there is none.
Choice choose(const proto::TargetRequest& request, const Toolchains::State& toolchains);

}  // namespace kiln::server
