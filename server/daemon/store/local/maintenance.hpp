#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "proto/wire/messages.hpp"
#include "server/daemon/store/local/disk_tier.hpp"

namespace kiln::server {

struct Maintained {
  proto::CacheReply reply;
  std::vector<Digest> removed;
};

/// Carries out `kiln cache`. With `user`, a listing has only the entries compiled for that user.
/// Blocks, and throws Error if the folder cannot be changed.
Maintained maintain(DiskTier& disk, const proto::CacheRequest& request, std::optional<uid_t> user);

}  // namespace kiln::server
