#pragma once

#include "proto/wire/messages.hpp"
#include "server/bundle/bundles.hpp"
#include "server/cache/disk_tier.hpp"
#include "server/daemon/settings.hpp"
#include "server/target/devices.hpp"
#include "server/target/host.hpp"
#include "server/target/toolchains.hpp"

namespace kiln::server {

/// The daemon's half of `kiln doctor`: what only it can see. Blocks, since it looks for toolkits
/// again and tries the cache's folder.
proto::DoctorReply check_up(const proto::DoctorRequest& request, const LocalDevices& local,
                            const Settings& settings, Toolchains& toolchains,
                            const Bundles& bundles, const DiskTier& disk, Host& host);

}  // namespace kiln::server
