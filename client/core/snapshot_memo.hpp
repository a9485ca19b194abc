#pragma once

#include <map>
#include <mutex>
#include <optional>

#include <kiln/artifact.hpp>
#include <kiln/request.hpp>

#include "proto/gather/gatherer.hpp"
#include "proto/values/target.hpp"

namespace kiln::client {

/// What a client's requests for snapshots gave, for as long as each snapshot lives. Thread-safe.
class SnapshotMemo {
 public:
  /// Nothing unless `request` is for a snapshot, and has been answered for this device before.
  std::optional<Artifact> find(const Request& request, const std::optional<proto::Device>& device);
  void keep(const Request& request, const std::optional<proto::Device>& device,
            const Artifact& artifact);

 private:
  std::mutex mutex_;
  std::map<std::weak_ptr<const proto::Gatherer>, std::map<std::string, Artifact>, std::owner_less<>>
      answers_;
};

}  // namespace kiln::client
