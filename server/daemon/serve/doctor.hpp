#pragma once

#include "proto/wire/messages.hpp"
#include "server/daemon/settings/settings.hpp"
#include "server/daemon/store/bundle/bundles.hpp"
#include "server/daemon/store/local/disk_tier.hpp"
#include "server/daemon/toolchain/devices.hpp"
#include "server/daemon/toolchain/host.hpp"
#include "server/daemon/toolchain/toolchains.hpp"

namespace kiln::server {

/// The daemon's half of `kiln doctor`: what only it can see. Blocks, since it looks for toolkits
/// again and tries the cache's folder.
proto::DoctorReply examine_daemon(const proto::DoctorRequest& request, const LocalDevices& local,
                                  const Settings& settings, Toolchains& toolchains,
                                  const Bundles& bundles, const DiskTier& disk, Host& host);

}  // namespace kiln::server
