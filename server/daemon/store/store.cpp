#include "server/daemon/store/store.hpp"

#include <unistd.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

#include "base/sandbox_support.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/store/local/history.hpp"
#include "server/daemon/store/local/maintenance.hpp"
#include "server/scan/survey.hpp"

namespace kiln::server {
namespace {

Job job_for_dump_files(Job job) {
  job.switches.dump_only = true;
  job.keeps_dump_files = true;
  return job;
}

// Code that reads the clock is never kept, so waiting for another node's would gain nothing.
bool is_for_the_fleet(const Job& job) {
  if (job.call) return true;
  return !job.switches.dump_only && !spells_the_clock(job.sources, job.options, job.kernels);
}

Digest key_of(const Job& job, const Toolchain& toolchain) {
  const JobSummary summary = JobSummary::in_brief(job);
  return make_key(request_digest(summary), toolchain.identity_for(summary));
}

// Clients take equal keys for equal code, so theirs covers the system headers too.
void set_key(proto::Artifact& artifact, const Digest& key) {
  artifact.key = to_hex(
      artifact.host_digest.empty() ? key : Hasher().add(key).add(artifact.host_digest).finish());
}

}  // namespace

/// One look-up on disk and, on a miss, one compile, shared by all who want its key meanwhile.
struct Store::Flight {
  explicit Flight(asio::io_context& io) : found(io) {}

  [[nodiscard]] Entry entry_of(ArtifactPtr artifact, const Job& made_from) const {
    return {std::move(artifact), JobSummary::of(made_from), toolchain->identity,
            leader.client_id.user};
  }

  Digest key{};
  Job job;
  ToolchainPtr toolchain;
  Caller leader;  // Whose turn it takes. It is gone only once the flight is cancelled.

  SharedResult<Found> found;
  std::stop_source unwanted;
  std::atomic<bool> low_priority = true;
  mutable std::atomic<bool> is_queued = false;
  mutable std::atomic<bool> is_compiling = false;
  int waiters = 0;

  // For the one thread that is working on it.
  bool is_shared = false;
  mutable TimeBudget time_left{};
};

Store::Store(asio::io_context& io, const Settings& settings, const Bundles& bundles,
             Toolchains& toolchains)
    : io_(io),
      settings_(settings),
      bundles_(bundles),
      memory_(settings.memory_cache_size),
      disk_(settings.cache_dir, settings.cache_size),
      builder_(settings.jobs, settings.limits, settings.snapshots, toolchains,
               settings.memo_folder()) {
  if (settings.shared) shared_.emplace(*settings.shared);
  if (settings.no_compile) return;
  files_.submit([this] { builder_.prepare(); });
  const auto state = toolchains.state();
  if (state->usable.empty()) {
    log::warn(
        "No NVRTC was found, so nothing can be compiled. Name a CUDA toolkit with --toolkit.");
  } else if (!can_confine()) {
    log::warn("This kernel lacks Landlock or seccomp, so compiles are not fully confined");
  }
}

Store::~Store() {
  for (const auto& flight : abandoned_) flight->unwanted.request_stop();
}

Found Store::find_in_bundles(const Resolved& resolved, const JobSummary& summary,
                             const proto::TargetRequest& asked) const {
  const Entry* entry = bundles_.find(resolved, summary, asked);
  if (entry == nullptr) return {};
  return {.artifact = entry->artifact, .origin = Origin::bundle, .bundled = entry};
}

Async<Found> Store::fetch(const Digest& key, const Job& job, const ToolchainPtr& toolchain,
                          const Caller& caller, bool warming) {
  Found found;
  found.artifact = memory_.find(key);
  if (found.artifact && !found.artifact->host_digest.empty()) {
    const auto check = [&] { return host().holds(*found.artifact, *toolchain); };
    if (!co_await run_on(files_, io_, caller, check)) found.artifact = nullptr;
  }
  if (found.artifact) {
    disk_.note_use(key);
    builder_.note_hit();
    found.origin = Origin::memory;
    // A warm cache is one on disk, and memory can outlast an entry there.
    const auto restore = [&] {
      if (disk_.has(key)) return false;
      disk_.put(key,
                {found.artifact, JobSummary::of(job), toolchain->identity, caller.client_id.user});
      return true;
    };
    if (warming && found.artifact->lasts()) co_await run_on(files_, io_, caller, restore);
    co_return found;
  }

  co_return co_await join_flight(key, job, toolchain, caller, warming);
}

bool Store::waits_for_a_slot(const Digest& key) {
  const auto found = flights_.find(key);
  return found != flights_.end() && found->second->is_queued && builder_.slots().has_backlog();
}

Async<Found> Store::join_flight(const Digest& key, const Job& job, const ToolchainPtr& toolchain,
                                const Caller& caller, bool warming) {
  const auto [place, leads] = flights_.try_emplace(key);
  if (leads) place->second = std::make_shared<Flight>(io_);
  const std::shared_ptr<Flight> flight = place->second;
  if (!warming) flight->low_priority = false;
  if (leads) {
    flight->key = key;
    flight->job = job;
    flight->toolchain = toolchain;
    flight->leader = {.client_id = caller.client_id, .gone = flight->unwanted.get_token()};
    asio::co_spawn(io_, run_flight(flight), asio::detached);
  } else {
    log::debug("Joining the request in flight for ", file_name_of(job.sources.main));
    if (caller.client_id != flight->leader.client_id)
      builder_.slots().share(&flight->low_priority, caller.client_id);
  }

  if (++flight->waiters == 1) std::erase(abandoned_, flight);
  const std::stop_callback on_leaving(caller.gone, [&] {
    if (--flight->waiters > 0) return;
    if (flight->is_compiling && !builder_.slots().has_backlog()) {
      log::debug("Nobody waits for ", file_name_of(flight->job.sources.main), ", which runs on");
      abandoned_.push_back(flight);
    } else {
      cancel(*flight);
    }
  });
  Found found = co_await flight->found.get_for(caller);
  if (!leads && found.origin == Origin::compiled) found.origin = Origin::joined;
  if (caller.client_id.user != flight->leader.client_id.user) found.why_compiled.clear();
  co_return found;
}

Async<std::vector<proto::DumpFile>> Store::dump_files(const Found& found, const Job& job,
                                                      const ToolchainPtr& toolchain,
                                                      const Caller& caller) {
  ArtifactPtr holder = found.dump_files;
  try {
    if (!holder && found.bundled == nullptr) {
      const Job apart = job_for_dump_files(job);
      const Digest key = key_of(apart, *toolchain);
      const Found again = co_await fetch(key, apart, toolchain, caller, false);
      holder = again.artifact;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is logged, and fails no request.
  }
  co_return holder ? proto::decode_artifact(holder->bytes).dump_files
                   : std::vector<proto::DumpFile>();
}

Async<> Store::run_flight(std::shared_ptr<Flight> flight) {
  const auto read_disk = [&] {
    ArtifactPtr artifact = find_on_disk(*flight);
    flight->is_shared = !artifact && shared_ && is_for_the_fleet(flight->job);
    return artifact;
  };
  try {
    Found found;
    found.origin = Origin::disk;
    found.artifact = co_await run_on(files_, io_, flight->leader, read_disk);
    if (flight->is_shared) found = co_await fetch_from_fleet(*flight);
    if (!found.artifact && !settings_.no_compile) found = co_await queue_compile(*flight, false);
    if (found.artifact && found.worth_keeping) memory_.put(flight->key, found.artifact);
    flight->found.settle(found, nullptr);
  } catch (...) {
    flight->found.settle(std::nullopt, std::current_exception());
  }
  end_flight(*flight);
}

SharedTier::Holds Store::holds_for(const Flight& flight) {
  return [this, &flight](const CachedArtifact& artifact) {
    return host().holds(artifact, *flight.toolchain);
  };
}

ArtifactPtr Store::find_on_disk(const Flight& flight) {
  ArtifactPtr artifact = disk_.find(flight.key);
  if (artifact && !host().holds(*artifact, *flight.toolchain)) artifact.reset();
  return artifact;
}

// Fetches what another node has compiled or is compiling, or else compiles it for all. Nothing if
// the others take too long, or keep failing: then this node goes it alone.
Async<Found> Store::fetch_from_fleet(const Flight& flight) {
  constexpr int max_waits = 3;
  Deadline deadline = Deadline::max();  // From the first wait; the queue does not count.
  bool is_taken = false;
  const auto fetch = [&] {
    flight.time_left = settings_.shared->timeout;
    SharedTier::Look look = shared_->find(flight.key, flight.time_left, holds_for(flight));
    is_taken = look.is_taken;
    return adopt(flight, std::move(look.artifact));
  };
  for (int waits = 0;; ++waits) {
    Found found = co_await run_on(network_, io_, flight.leader, fetch);
    if (found.artifact || waits == max_waits || Clock::now() > deadline) co_return found;
    if (!is_taken && !settings_.no_compile) found = co_await queue_compile(flight, true);
    if (found.artifact || (!is_taken && settings_.no_compile)) co_return found;

    // This holds no slot, so meanwhile the node compiles what nobody else has begun.
    log::debug("Waiting for another node's compile of ", file_name_of(flight.job.sources.main));
    deadline = std::min(deadline, Clock::now() + settings_.limits.time);
    const auto ended = std::make_shared<SharedResult<bool>>(io_);
    shared_->watch(flight.key, deadline, flight.leader.gone,
                   task_for(io_, ended, [] { return true; }));
    co_await ended->get_for(flight.leader);
  }
}

Found Store::adopt(const Flight& flight, ArtifactPtr shared) {
  if (shared && shared->lasts()) disk_.put(flight.key, flight.entry_of(shared, flight.job));
  return {.artifact = std::move(shared), .origin = Origin::shared};
}

// `yields_to_fleet` gives nothing if, when a slot is free, another node has begun the compile.
Async<Found> Store::queue_compile(const Flight& flight, bool yields_to_fleet) {
  backoff_.require_no_pause(flight.key, Clock::now());
  if (builder_.slots().is_full_for(flight.leader.client_id, settings_.max_queued)) {
    throw Error(ErrorCode::overloaded,
                concat("The daemon's queue is at its limit of ", settings_.max_queued,
                       " compiles, and this process has its share of those. Ask again later, "
                       "or raise kilnd's --max-queue."));
  }
  if (!abandoned_.empty() && builder_.slots().free_threads() == 0) cancel(*abandoned_.back());
  log::debug("Queued ", file_name_of(flight.job.sources.main));
  flight.is_queued = true;
  const auto run_compiler = [&] {
    flight.is_queued = false;
    return compile_unless_done(flight, yields_to_fleet);
  };
  try {
    Found found =
        co_await run_on(builder_.slots(), io_, flight.leader, run_compiler, &flight.low_priority);
    backoff_.forget(flight.key);
    co_return found;
  } catch (const Error& error) {
    backoff_.note(flight.key, error, Clock::now());
    throw;
  }
}

// Runs in one of the compiler's slots.
Found Store::compile_unless_done(const Flight& flight, bool yields_to_fleet) {
  const std::stop_token stop = flight.unwanted.get_token();
  if (stop.stop_requested()) throw Cancelled();
  const Lease lease = disk_.lease(flight.key, stop, Clock::now() + settings_.limits.time);
  if (ArtifactPtr theirs = find_on_disk(flight))
    return {.artifact = std::move(theirs), .origin = Origin::disk};

  const SharedTier::Look claim =
      flight.is_shared ? shared_->claim(flight.key, flight.time_left, holds_for(flight))
                       : SharedTier::Look();
  if (claim.artifact || (claim.is_taken && yields_to_fleet)) return adopt(flight, claim.artifact);
  Found found = compile(flight);
  if (flight.is_shared && found.worth_keeping)
    shared_->put(flight.key, *found.artifact, found.artifact->lasts(), flight.time_left);
  return found;
}

Found Store::compile(const Flight& flight) {
  const Job& job = flight.job;
  const auto start = Clock::now();
  flight.is_compiling = true;
  Compiled compiled = builder_.build(job, flight.toolchain, flight.leader.client_id.user,
                                     flight.unwanted.get_token());

  Found found{.artifact = nullptr,
              .origin = Origin::compiled,
              .worth_keeping = compiled.keep != Keep::never};
  if (job.keeps_dump_files && !job.switches.dump_only)
    found.dump_files = set_aside_dump_files(flight, compiled);
  set_key(compiled.artifact, flight.key);
  const auto time = std::chrono::ceil<std::chrono::microseconds>(Clock::now() - start);
  found.artifact = make_cached(compiled.artifact, proto::encode_artifact(compiled.artifact), time);
  if (compiled.keep == Keep::disk) {
    const Entry entry = flight.entry_of(found.artifact, job);
    if (!found.artifact->failed && !job.switches.dump_only && !job.call && !job.switches.is_link)
      found.why_compiled = explain_recompile(disk_, flight.key, entry);
    disk_.put(flight.key, entry);
  }

  log::info(found.artifact->failed ? "Could not compile " : "Compiled ", describe(job), " in ",
            time / std::chrono::milliseconds(1), " ms",
            compiled.was_warm ? ", with warm headers" : "",
            compiled.artifact.compiler == "nvcc" ? ", with nvcc" : "",
            found.why_compiled.empty() ? "" : ". ", found.why_compiled);
  return found;
}

ArtifactPtr Store::set_aside_dump_files(const Flight& flight, Compiled& compiled) {
  const Job apart = job_for_dump_files(flight.job);
  const Digest key = key_of(apart, *flight.toolchain);
  set_key(compiled.artifact, key);
  ArtifactPtr holder = make_cached(compiled.artifact, proto::encode_artifact(compiled.artifact));
  compiled.artifact.dump_files.clear();
  if (compiled.keep == Keep::disk) disk_.put(key, flight.entry_of(holder, apart));
  return holder;
}

// Its coroutine keeps `flight` alive.
void Store::cancel(Flight& flight) {
  flight.unwanted.request_stop();
  end_flight(flight);
}

// From here on, a request for its key starts a flight of its own.
void Store::end_flight(const Flight& flight) {
  std::erase_if(abandoned_, [&](const auto& each) { return each.get() == &flight; });
  const auto found = flights_.find(flight.key);
  if (found != flights_.end() && found->second.get() == &flight) flights_.erase(found);
}

Async<proto::CacheReply> Store::maintain(const proto::CacheRequest& request, const Caller& caller) {
  using Action = proto::CacheAction;
  if (request.action > Action::clear)
    throw Error(ErrorCode::protocol, "This daemon does not know that cache command.");
  if (request.action != Action::list && !caller.owns_daemon) {
    throw Error(ErrorCode::permission_denied,
                "Only the daemon's own user may verify, prune or clear its cache.");
  }
  const auto work = [&] {
    return server::maintain(
        disk_, request, caller.owns_daemon ? std::nullopt : std::optional(caller.client_id.user));
  };
  Maintained done = co_await run_on(files_, io_, caller, work);
  for (const Digest& key : done.removed) memory_.forget(key);
  if (request.action == Action::clear) memory_.clear();
  co_return std::move(done.reply);
}

Async<Stats> Store::stats(const Caller& caller) {
  const auto read_ledger = [&] { return disk_.bytes(); };
  const std::uint64_t cache_bytes = co_await run_on(files_, io_, caller, read_ledger);
  Stats counts{.pid = static_cast<std::uint32_t>(::getpid()),
               .cache_bytes = cache_bytes,
               .memory_cache_bytes = memory_.bytes()};
  builder_.add_to(counts);
  if (shared_) {
    counts.shared_cache = shared_->is_down() ? "down" : "up";
    counts.shared_errors = shared_->errors();
    counts.shared_rejections = shared_->rejections();
  }
  co_return counts;
}

}  // namespace kiln::server
