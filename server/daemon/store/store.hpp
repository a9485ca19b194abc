#pragma once

#include <unordered_map>

#include "proto/wire/messages.hpp"
#include "server/daemon/build/backoff.hpp"
#include "server/daemon/build/builder.hpp"
#include "server/daemon/queue/async.hpp"
#include "server/daemon/settings/settings.hpp"
#include "server/daemon/store/bundle/bundles.hpp"
#include "server/daemon/store/decisions.hpp"
#include "server/daemon/store/fleet/shared_tier.hpp"
#include "server/daemon/store/local/disk_tier.hpp"
#include "server/daemon/store/local/memory_tier.hpp"

namespace kiln::server {

struct Found {
  ArtifactPtr artifact;  ///< Null if it is not cached and compiles are off.
  Origin origin = Origin::compiled;
  bool worth_keeping = true;
  std::string why_compiled = {};  ///< A note for the user who caused the compile.
  const Entry* bundled = nullptr;
  ArtifactPtr dump_files = {};  ///< If it was compiled just now, for a job that keeps them.
};

/// Gets the artifact for a key: from a bundle, from memory, from disk, from the fleet, or from one
/// compile that all who want it share.
class Store {
 public:
  Store(asio::io_context& io, const Settings& settings, const Bundles& bundles,
        Toolchains& toolchains);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  /// A bundle matches on the request's half of the key alone. See Bundles::find.
  [[nodiscard]] Found find_in_bundles(const Resolved& resolved, const JobSummary& summary,
                                      const proto::TargetRequest& asked) const;

  /// Searches the other tiers. With `warming`, the compile waits behind others for as long as
  /// nobody else wants it.
  Async<Found> fetch(const Digest& key, const Job& job, const ToolchainPtr& toolchain,
                     const Caller& caller, bool warming);

  /// Whether the compile for `key` has not begun, since every slot is taken.
  [[nodiscard]] bool waits_for_a_slot(const Digest& key);

  /// The PTX and options behind what was `found` for `job`. They are cached under a
  /// key of their own, so code that was cached without them is compiled once more. Nothing if that
  /// cannot be done.
  Async<std::vector<proto::DumpFile>> dump_files(const Found& found, const Job& job,
                                                 const ToolchainPtr& toolchain,
                                                 const Caller& caller);

  /// Blocks while it finds out whether the fleet's cache is up.
  void probe_fleet() {
    if (shared_) shared_->probe();
  }

  Async<proto::CacheReply> maintain(const proto::CacheRequest& request, const Caller& caller);

  /// All the counters but those of requests.
  Async<Stats> stats(const Caller& caller);

  /// For blocking work other than compiles, which so never waits behind one.
  WorkQueue& files() { return files_; }
  DiskTier& disk() { return disk_; }
  Decisions& decisions() { return decisions_; }
  Host& host() { return builder_.host(); }

 private:
  struct Flight;

  Async<Found> join_flight(const Digest& key, const Job& job, const ToolchainPtr& toolchain,
                           const Caller& caller, bool warming);
  Async<> run_flight(std::shared_ptr<Flight> flight);
  SharedTier::Holds holds_for(const Flight& flight);
  ArtifactPtr find_on_disk(const Flight& flight);
  Async<Found> fetch_from_fleet(const Flight& flight);
  Async<Found> queue_compile(const Flight& flight, bool yields_to_fleet);
  Found compile_unless_done(const Flight& flight, bool yields_to_fleet);
  Found compile(const Flight& flight);
  Found adopt(const Flight& flight, ArtifactPtr shared);
  ArtifactPtr set_aside_dump_files(const Flight& flight, Compiled& compiled);
  void cancel(Flight& flight);
  void end_flight(const Flight& flight);

  asio::io_context& io_;
  const Settings& settings_;
  const Bundles& bundles_;
  MemoryTier memory_;
  DiskTier disk_;
  std::unordered_map<Digest, std::shared_ptr<Flight>, DigestHash> flights_;
  // Compiles that nobody waits for. Whoever timed out may ask again, so each runs on until another
  // compile needs its slot.
  std::vector<std::shared_ptr<Flight>> abandoned_;
  std::optional<SharedTier> shared_;
  Decisions decisions_{bundles_, disk_, shared_,
                       settings_.shared ? settings_.shared->timeout : TimeBudget()};
  Backoff backoff_;
  Builder builder_;
  WorkQueue files_{4};
  WorkQueue network_{4};  // Apart, so that a slow server holds up no hit on disk.
};

}  // namespace kiln::server
