#pragma once

#include <unordered_map>

#include "proto/wire/messages.hpp"
#include "server/cache/disk_tier.hpp"
#include "server/cache/memory_tier.hpp"
#include "server/compile/runner.hpp"
#include "server/compile/setbacks.hpp"
#include "server/daemon/async.hpp"
#include "server/daemon/caller.hpp"
#include "server/daemon/settings.hpp"
#include "server/plan/plan.hpp"
#include "server/shared/shared_tier.hpp"
#include "server/target/toolchains.hpp"

namespace kiln::server {

struct Found {
  ArtifactPtr artifact;  ///< Null if it is not cached and compiles are off.
  Origin origin = Origin::compiled;
  bool worth_keeping = true;
  std::string why_compiled = {};  ///< A note for the user who caused the compile.
  const Entry* bundled = nullptr;
  ArtifactPtr workings = {};  ///< If it was compiled just now, for a job that keeps them.
};

/// Gets the artifact for a key: from memory, from disk, from the fleet, or from one compile that
/// all who want it share.
class Supplier {
 public:
  Supplier(asio::io_context& io, const Settings& settings, Toolchains& toolchains);
  Supplier(const Supplier&) = delete;
  Supplier& operator=(const Supplier&) = delete;
  ~Supplier();

  /// With `warming`, the compile waits behind others for as long as nobody else wants it.
  Async<Found> fetch(const Digest& key, const Job& job, const ToolchainPtr& toolchain,
                     const Caller& caller, bool warming);

  /// The PTX and options behind what was `found` for `job`. They are cached under a
  /// key of their own, so code that was cached without them is compiled once more. Nothing if that
  /// cannot be done.
  Async<std::vector<proto::DumpFile>> workings(const Found& found, const Job& job,
                                               const ToolchainPtr& toolchain, const Caller& caller);

  Async<proto::CacheReply> maintain(const proto::CacheRequest& request, const Caller& caller);

  /// All the counters but those of requests.
  Async<Stats> stats(const Caller& caller);

  /// For blocking work other than compiles, which so never waits behind one.
  WorkQueue& files() { return files_; }
  DiskTier& disk() { return disk_; }
  Host& host() { return host_; }

 private:
  struct Flight;

  Async<> fly(std::shared_ptr<Flight> flight);
  SharedTier::Holds holds_for(const Flight& flight);
  ArtifactPtr find_on_disk(const Flight& flight);
  Async<Found> ask_fleet(const Flight& flight);
  Async<Found> queue_compile(const Flight& flight, bool in_turn);
  Found compile_unless_done(const Flight& flight, bool in_turn);
  Found compile(const Flight& flight);
  Found adopt(const Flight& flight, ArtifactPtr shared);
  ArtifactPtr set_aside_workings(const Flight& flight, Compiled& compiled);
  void cancel(Flight& flight);
  void land(const Flight& flight);

  asio::io_context& io_;
  const Settings& settings_;
  Toolchains& toolchains_;
  MemoryTier memory_;
  DiskTier disk_;
  std::unordered_map<Digest, std::shared_ptr<Flight>, DigestHash> flights_;
  // Compiles that nobody waits for. Whoever timed out may ask again, so each runs on until another
  // compile needs its slot.
  std::vector<std::shared_ptr<Flight>> abandoned_;
  std::optional<SharedTier> shared_;
  Setbacks setbacks_;
  std::atomic<std::uint64_t> compiles_ = 0;
  std::atomic<std::uint64_t> warm_compiles_ = 0;
  Host host_;
  Runner runner_;
  WorkQueue files_{4};
  WorkQueue network_{4};  // Apart, so that a slow server holds up no hit on disk.
};

}  // namespace kiln::server
