#pragma once

#include <mutex>

#include "proto/wire/tuning.hpp"
#include "server/daemon/queue/caller.hpp"
#include "server/daemon/store/bundle/bundles.hpp"
#include "server/daemon/store/fleet/shared_tier.hpp"
#include "server/daemon/store/local/disk_tier.hpp"
#include "server/daemon/store/local/memory_tier.hpp"

namespace kiln::server {

/// Tuning decisions in the store's tiers. Thread-safe, and every call blocks.
///
/// Two compiles of one key give the same code, but two searches may choose differently. So the
/// fleet's copy counts before this machine's, and a stored decision is never replaced. Clearing one
/// leaves a mark in the fleet, by which the other machines drop their copies.
class Decisions {
 public:
  /// Its arguments must outlive it.
  Decisions(const Bundles& bundles, DiskTier& disk, std::optional<SharedTier>& shared,
            TimeBudget fleet_timeout)
      : bundles_(bundles), disk_(disk), shared_(shared), fleet_timeout_(fleet_timeout) {}

  /// A guest's key is its own, since the daemon cannot check what a client says it has measured.
  static Digest key_for(const Digest& key, const Caller& caller);

  std::optional<proto::StoredDecision> find(const proto::Decision& question, const Caller& caller);

  /// Stores `decision` unless one stands, and gives the one that stands.
  proto::StoredDecision decide(proto::Decision decision, const Caller& caller);

  /// The trials that have faulted, hung or been lost in the question's space.
  std::optional<proto::StoredDecision> faults(const proto::Decision& question,
                                              const Caller& caller);

  /// Adds the question's trials to those.
  void add_faults(const proto::Decision& question, const Caller& caller);

  /// The caller's decisions and lists of faults whose keys start with `name`, or whose kernels it
  /// names. With `clears` they are removed, and else the bundles' are listed too.
  std::vector<proto::StoredDecision> list(std::string_view name, const Caller& caller, bool clears);

  /// Keeps other daemons from giving out the turn for one key, for as long as it lives.
  struct Leases {
    Leases(DiskTier& disk, const Digest& key, const std::stop_token& stop, Deadline deadline)
        : on_disk(disk.lease(key, stop, deadline)) {}

    Lease on_disk;
    std::shared_ptr<void> in_fleet;
  };

  /// Null if another daemon has them. It may wait a few seconds to learn that this one is alive.
  std::shared_ptr<Leases> lease(const Digest& key, const Caller& caller);

 private:
  std::optional<proto::StoredDecision> read(const Digest& key, const Caller& caller);
  void write(const Digest& key, const ArtifactPtr& artifact, const Caller& caller);
  void write_to_fleet(const Digest& key, const ArtifactPtr& artifact);
  void remove(const Digest& key);

  const Bundles& bundles_;
  DiskTier& disk_;
  std::optional<SharedTier>& shared_;
  TimeBudget fleet_timeout_;
  std::mutex changing_;
  std::mutex unsaved_mutex_;
  MemoryTier unsaved_{4 * proto::max_decision_bytes};  // What the disk has not taken.
};

}  // namespace kiln::server
