#pragma once

#include "server/daemon/key/hasher.hpp"
#include "server/daemon/store/fleet/leases.hpp"
#include "server/daemon/store/local/cached_artifact.hpp"

namespace kiln::server {

/// The cache that a fleet shares. Thread-safe. A call blocks while `time_left` lasts, and a fault
/// of the server is a miss, or an entry that is not kept.
///
///   PREFIXentry:{KEY}   see sealed_entry.hpp
///   PREFIXlease:{KEY}   see leases.hpp
///
/// The braces put the two on one node of a cluster.
class SharedTier {
 public:
  /// `settings` must outlive it.
  explicit SharedTier(const SharedSettings& settings)
      : settings_(settings), link_(settings), leases_(settings, link_) {}

  struct Look {
    ArtifactPtr artifact = {};
    bool is_taken = false;  ///< There is no artifact yet, and another node is compiling it.
    std::shared_ptr<void> lease = {};  ///< Others wait for this node while it lives.
  };

  /// Whether another node's artifact holds on this machine. One that does not is a miss.
  using Holds = std::function<bool(const CachedArtifact&)>;

  Look find(const Digest& key, TimeBudget& time_left, const Holds& holds);

  /// The same, and it takes the lease if that is free. Call it when the compile can start at once.
  Look claim(const Digest& key, TimeBudget& time_left, const Holds& holds);

  /// It ends the key's lease too. Unless it is `lasting`, it is kept only for the nodes that are
  /// asking about now.
  void put(const Digest& key, const CachedArtifact& artifact, bool lasting, TimeBudget& time_left);

  /// See Leases::watch. It does not block.
  void watch(const Digest& key, Deadline deadline, std::stop_token unwanted,
             std::function<void()> wake);

  /// Asks the server for nothing of use, so that `is_down` is current.
  void probe() { link_.ask({{"MGET", settings_.prefix + "probe"}}, 1); }

  [[nodiscard]] bool is_down() const { return link_.is_down(); }
  [[nodiscard]] std::uint64_t errors() const { return link_.errors(); }
  [[nodiscard]] std::uint64_t rejections() const { return rejections_; }

 private:
  [[nodiscard]] std::string name_of(std::string_view kind, const Digest& key) const;

  const SharedSettings& settings_;
  Link link_;
  Leases leases_;
  std::atomic<std::uint64_t> rejections_ = 0;
};

}  // namespace kiln::server
