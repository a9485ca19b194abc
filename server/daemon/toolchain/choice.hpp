#pragma once

#include <string>
#include <vector>

#include "proto/values/features.hpp"
#include "proto/wire/messages.hpp"
#include "server/daemon/toolchain/toolchains.hpp"

namespace kiln::server {

/// What to build for, and with what.
struct Choice {
  proto::Target target;
  proto::FeatureSet features;
  ToolchainPtr toolchain;  ///< Null if only a bundle can have the code.
  std::vector<std::string> notes;
};

/// A target that is spelled out is taken as it is. For a native one, `request` must have a device.
/// The toolchain is the first that supports the target and whose code that device's driver can
/// load. Throws Error, saying what to install, if there is none.
Choice choose(const proto::TargetRequest& request, const Toolchains::State& toolchains);

/// What to look for when nothing can be compiled, best first: a target that is spelled out, or else
/// the device's own and those of `bundled` that it can run. `compilable` takes the place of its
/// target's choice, so that the cache is searched too.
std::vector<Choice> choose_prebuilt(const proto::TargetRequest& request,
                                    std::span<const proto::Target> bundled,
                                    const std::optional<Choice>& compilable);

/// Whether the toolchain named "12.9" is one that `pin` allows.
bool matches_pin(std::string_view toolchain, std::string_view pin);

}  // namespace kiln::server
