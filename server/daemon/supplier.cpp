#include "server/daemon/supplier.hpp"

#include <unistd.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

#include "server/cache/history.hpp"
#include "server/cache/maintenance.hpp"
#include "server/compile/prefix.hpp"
#include "server/compile/source_folder.hpp"
#include "server/key/key.hpp"

namespace kiln::server {
namespace {

Job job_for_workings(Job job) {
  job.switches.workings_only = true;
  job.keeps_workings = true;
  return job;
}

// Code that reads the clock is never kept, so waiting for another node's would gain nothing.
bool is_for_the_fleet(const Job& job) {
  return !job.switches.workings_only && !MacroUse::of(job.sources, job.options, job.kernels).clock;
}

Digest key_of(const Job& job, const Toolchain& toolchain) {
  return make_key(request_digest(Outline::in_brief(job)), toolchain.identity);
}

// Clients take equal keys for equal code, so theirs covers the system headers too.
void set_key(proto::Artifact& artifact, const Digest& key) {
  artifact.key = proto::to_hex(
      artifact.host_digest.empty() ? key : Hasher().add(key).add(artifact.host_digest).finish());
}

}  // namespace

/// One look-up on disk and, on a miss, one compile, shared by all who want its key meanwhile.
struct Supplier::Flight {
  explicit Flight(asio::io_context& io) : found(io) {}

  Digest key{};
  Job job;
  ToolchainPtr toolchain;
  Caller leader;  // Whose turn it takes. It is gone only once the flight is cancelled.

  Eventual<Found> found;
  std::stop_source unwanted;
  std::atomic<bool> patient = true;
  mutable std::atomic<bool> is_compiling = false;
  int waiters = 0;

  // For the one thread that is working on it.
  bool is_shared = false;
  mutable Patience patience{};
};

Supplier::Supplier(asio::io_context& io, const Settings& settings, Toolchains& toolchains)
    : io_(io),
      settings_(settings),
      toolchains_(toolchains),
      memory_(settings.memory_cache_size),
      disk_(settings.cache_dir, settings.cache_size),
      host_(settings.cache_dir.empty() ? "" : settings.cache_dir + "/toolchains"),
      runner_(settings.jobs, settings.limits, settings.warm) {
  if (settings.shared) shared_.emplace(*settings.shared);
  if (settings.no_compile) return;
  files_.submit(SourceFolder::sweep);
  const auto state = toolchains.state();
  if (state->usable.empty()) {
    log::warn(
        "No NVRTC was found, so nothing can be compiled. Name a CUDA toolkit with --toolkit.");
    return;
  }
  files_.submit([this, first = state->usable.front()] {
    runner_.prepare(first);
    host_.prepare(*first);
  });
  if (!state->usable.front()->confines)
    log::warn("This kernel lacks Landlock or seccomp, so compiles are not fully confined");
}

Supplier::~Supplier() {
  for (const auto& flight : abandoned_) flight->unwanted.request_stop();
}

Async<Found> Supplier::fetch(const Digest& key, const Job& job, const ToolchainPtr& toolchain,
                             const Caller& caller, bool warming) {
  Found found;
  found.artifact = memory_.find(key);
  if (found.artifact && !found.artifact->host_digest.empty()) {
    const auto check = [&] { return host_.holds(*found.artifact, *toolchain); };
    if (!co_await run_on(files_, io_, caller, check)) found.artifact = nullptr;
  }
  if (found.artifact) {
    disk_.note_use(key);
    found.origin = Origin::memory;
    // A warm cache is one on disk, and memory can outlast an entry there.
    const auto restore = [&] {
      if (disk_.has(key)) return false;
      disk_.put(key, {found.artifact, Outline::of(job), toolchain->identity, caller.party.user});
      return true;
    };
    if (warming && !found.artifact->failed) co_await run_on(files_, io_, caller, restore);
    co_return found;
  }

  const auto [place, leads] = flights_.try_emplace(key);
  if (leads) place->second = std::make_shared<Flight>(io_);
  const std::shared_ptr<Flight> flight = place->second;
  if (!warming) flight->patient = false;
  if (leads) {
    flight->key = key;
    flight->job = job;
    flight->toolchain = toolchain;
    flight->leader = {.party = caller.party, .gone = flight->unwanted.get_token()};
    asio::co_spawn(io_, fly(flight), asio::detached);
  } else {
    log::debug("Joining the request in flight for ", proto::file_name_of(job.sources.main));
    if (caller.party != flight->leader.party) runner_.slots().share(&flight->patient, caller.party);
  }

  if (++flight->waiters == 1) std::erase(abandoned_, flight);
  const std::stop_callback on_leaving(caller.gone, [&] {
    if (--flight->waiters > 0) return;
    if (flight->is_compiling && !runner_.slots().has_backlog()) {
      log::debug("Nobody waits for ", proto::file_name_of(flight->job.sources.main),
                 ", which runs on");
      abandoned_.push_back(flight);
    } else {
      cancel(*flight);
    }
  });
  found = co_await flight->found.get_for(caller);
  if (!leads && found.origin == Origin::compiled) found.origin = Origin::joined;
  if (caller.party.user != flight->leader.party.user) found.why_compiled.clear();
  co_return found;
}

Async<std::vector<proto::DumpFile>> Supplier::workings(const Found& found, const Job& job,
                                                       const ToolchainPtr& toolchain,
                                                       const Caller& caller) {
  ArtifactPtr holder = found.workings;
  try {
    if (!holder && found.bundled == nullptr) {
      const Job apart = job_for_workings(job);
      const Digest key = key_of(apart, *toolchain);
      const Found again = co_await fetch(key, apart, toolchain, caller, false);
      holder = again.artifact;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is logged, and fails no request.
  }
  co_return holder ? proto::decode_artifact(holder->bytes).workings
                   : std::vector<proto::DumpFile>();
}

Async<> Supplier::fly(std::shared_ptr<Flight> flight) {
  const auto read_disk = [&] {
    ArtifactPtr artifact = find_on_disk(*flight);
    flight->is_shared = !artifact && shared_ && is_for_the_fleet(flight->job);
    return artifact;
  };
  try {
    Found found;
    found.origin = Origin::disk;
    found.artifact = co_await run_on(files_, io_, flight->leader, read_disk);
    if (flight->is_shared) found = co_await ask_fleet(*flight);
    if (!found.artifact && !settings_.no_compile) found = co_await queue_compile(*flight, false);
    if (found.artifact && found.worth_keeping) memory_.put(flight->key, found.artifact);
    flight->found.settle(found, nullptr);
  } catch (...) {
    flight->found.settle(std::nullopt, std::current_exception());
  }
  land(*flight);
}

SharedTier::Holds Supplier::holds_for(const Flight& flight) {
  return [this, &flight](const CachedArtifact& artifact) {
    return host_.holds(artifact, *flight.toolchain);
  };
}

ArtifactPtr Supplier::find_on_disk(const Flight& flight) {
  ArtifactPtr artifact = disk_.find(flight.key);
  if (artifact && !host_.holds(*artifact, *flight.toolchain)) artifact.reset();
  return artifact;
}

// Fetches what another node has compiled or is compiling, or else compiles it for all. Nothing if
// the others take too long, or keep failing: then this node goes it alone.
Async<Found> Supplier::ask_fleet(const Flight& flight) {
  constexpr int most_waits = 3;
  proto::Deadline deadline =
      proto::Deadline::max();  // From the first wait; the queue does not count.
  bool is_taken = false;
  const auto fetch = [&] {
    flight.patience = settings_.shared->timeout;
    SharedTier::Look look = shared_->find(flight.key, flight.patience, holds_for(flight));
    is_taken = look.is_taken;
    return adopt(flight, std::move(look.artifact));
  };
  for (int waits = 0;; ++waits) {
    Found found = co_await run_on(network_, io_, flight.leader, fetch);
    if (found.artifact || waits == most_waits || proto::Clock::now() > deadline) co_return found;
    if (!is_taken && !settings_.no_compile) found = co_await queue_compile(flight, true);
    if (found.artifact || (!is_taken && settings_.no_compile)) co_return found;

    // This holds no slot, so meanwhile the node compiles what nobody else has begun.
    log::debug("Waiting for another node's compile of ",
               proto::file_name_of(flight.job.sources.main));
    deadline = std::min(deadline, proto::Clock::now() + settings_.limits.time);
    const auto ended = std::make_shared<Eventual<bool>>(io_);
    shared_->watch(flight.key, deadline, flight.leader.gone,
                   task_for(io_, ended, [] { return true; }));
    co_await ended->get_for(flight.leader);
  }
}

Found Supplier::adopt(const Flight& flight, ArtifactPtr shared) {
  if (shared && (!shared->failed || shared->lacks_a_header))
    disk_.put(flight.key, {shared, Outline::of(flight.job), flight.toolchain->identity,
                           flight.leader.party.user});
  return {.artifact = std::move(shared), .origin = Origin::shared};
}

// `in_turn` gives nothing if, when a slot is free, another node has begun the compile.
Async<Found> Supplier::queue_compile(const Flight& flight, bool in_turn) {
  setbacks_.require_no_pause(flight.key, proto::Clock::now());
  if (runner_.slots().is_full_for(flight.leader.party, settings_.most_queued)) {
    throw Error(
        ErrorCode::overloaded,
        proto::concat("The daemon's queue is at its limit of ", settings_.most_queued,
                      " compiles, and this process has its share of those. Ask again later, "
                      "or raise kilnd's --max-queue."));
  }
  if (!abandoned_.empty() && !runner_.slots().has_a_free_thread()) cancel(*abandoned_.back());
  log::debug("Queued ", proto::file_name_of(flight.job.sources.main));
  const auto run_compiler = [&] { return compile_unless_done(flight, in_turn); };
  try {
    Found found =
        co_await run_on(runner_.slots(), io_, flight.leader, run_compiler, &flight.patient);
    setbacks_.forget(flight.key);
    co_return found;
  } catch (const Error& error) {
    setbacks_.note(flight.key, error, proto::Clock::now());
    throw;
  }
}

// Runs in one of the compiler's slots.
Found Supplier::compile_unless_done(const Flight& flight, bool in_turn) {
  const std::stop_token stop = flight.unwanted.get_token();
  if (stop.stop_requested()) throw Cancelled();
  const Lease lease = disk_.lease(flight.key, stop, proto::Clock::now() + settings_.limits.time);
  if (ArtifactPtr theirs = find_on_disk(flight))
    return {.artifact = std::move(theirs), .origin = Origin::disk};

  const SharedTier::Look claim =
      flight.is_shared ? shared_->claim(flight.key, flight.patience, holds_for(flight))
                       : SharedTier::Look();
  if (claim.artifact || (claim.is_taken && in_turn)) return adopt(flight, claim.artifact);
  Found found = compile(flight);
  if (flight.is_shared && found.worth_keeping)
    shared_->put(flight.key, *found.artifact,
                 !found.artifact->failed || found.artifact->lacks_a_header, flight.patience);
  return found;
}

Found Supplier::compile(const Flight& flight) {
  const std::stop_token stop = flight.unwanted.get_token();
  const std::string what = proto::concat(proto::file_name_of(flight.job.sources.main), " for ",
                                         flight.job.target.name());
  const auto start = proto::Clock::now();
  flight.is_compiling = true;
  ++compiles_;
  try {
    const Job& job = flight.job;
    const bool is_for_workings = job.switches.workings_only;
    Runner::Series series(runner_, flight.toolchain, flight.leader.party.user, stop);
    Compiled compiled = compile_job(job, *flight.toolchain, host_, std::ref(series));
    if (compiled.warm) ++warm_compiles_;
    const ArtifactPtr workings =
        job.keeps_workings && !is_for_workings ? set_aside_workings(flight, compiled) : nullptr;
    set_key(compiled.artifact, flight.key);
    const auto time = std::chrono::ceil<std::chrono::microseconds>(proto::Clock::now() - start);
    Found found{
        .artifact = make_cached(compiled.artifact, proto::encode_artifact(compiled.artifact), time),
        .origin = Origin::compiled,
        .worth_keeping = compiled.keep != Keep::never,
        .workings = workings};
    if (compiled.keep == Keep::disk) {
      const Entry entry{found.artifact, Outline::of(flight.job), flight.toolchain->identity,
                        flight.leader.party.user};
      if (!found.artifact->failed && !is_for_workings)
        found.why_compiled = explain_recompile(disk_, flight.key, entry);
      disk_.put(flight.key, entry);
    }

    log::info(found.artifact->failed ? "Could not compile " : "Compiled ", what, " in ",
              time / std::chrono::milliseconds(1), " ms",
              compiled.warm ? ", with precompiled headers" : "",
              compiled.artifact.compiler == "nvcc" ? ", with nvcc" : "",
              found.why_compiled.empty() ? "" : ". ", found.why_compiled);
    return found;
  } catch (const ToolchainChanged&) {
    toolchains_.replace(*flight.toolchain);
    throw;
  } catch (const Cancelled&) {
    log::info("Cancelled ", what, ": nobody waits for it");
    throw;
  } catch (const Error& error) {
    log::warn(what, ": ", error.what());
    throw;
  }
}

ArtifactPtr Supplier::set_aside_workings(const Flight& flight, Compiled& compiled) {
  const Job apart = job_for_workings(flight.job);
  const Digest key = key_of(apart, *flight.toolchain);
  set_key(compiled.artifact, key);
  ArtifactPtr holder = make_cached(compiled.artifact, proto::encode_artifact(compiled.artifact));
  compiled.artifact.workings.clear();
  if (compiled.keep == Keep::disk)
    disk_.put(key,
              {holder, Outline::of(apart), flight.toolchain->identity, flight.leader.party.user});
  return holder;
}

// Its coroutine keeps `flight` alive.
void Supplier::cancel(Flight& flight) {
  flight.unwanted.request_stop();
  land(flight);
}

// From here on, a request for its key starts a flight of its own.
void Supplier::land(const Flight& flight) {
  std::erase_if(abandoned_, [&](const auto& each) { return each.get() == &flight; });
  const auto found = flights_.find(flight.key);
  if (found != flights_.end() && found->second.get() == &flight) flights_.erase(found);
}

Async<proto::CacheReply> Supplier::maintain(const proto::CacheRequest& request,
                                            const Caller& caller) {
  using Action = proto::CacheRequest::Action;
  if (request.action > Action::clear)
    throw Error(ErrorCode::protocol, "This daemon does not know that cache command.");
  if (request.action != Action::list && !caller.owns_daemon) {
    throw Error(ErrorCode::permission_denied,
                "Only the daemon's own user may verify, prune or clear its cache.");
  }
  const auto work = [&] {
    return server::maintain(disk_, request,
                            caller.owns_daemon ? std::nullopt : std::optional(caller.party.user));
  };
  Maintained done = co_await run_on(files_, io_, caller, work);
  for (const Digest& key : done.removed) memory_.forget(key);
  if (request.action == Action::clear) memory_.clear();
  co_return std::move(done.reply);
}

Async<Stats> Supplier::stats(const Caller& caller) {
  const auto read_ledger = [&] { return disk_.bytes(); };
  const std::uint64_t cache_bytes = co_await run_on(files_, io_, caller, read_ledger);
  Stats counts{.pid = static_cast<std::uint32_t>(::getpid()),
               .jobs = runner_.slots().capacity(),
               .compiles = compiles_,
               .warm_compiles = warm_compiles_,
               .cache_bytes = cache_bytes,
               .memory_cache_bytes = memory_.bytes(),
               .header_cache_bytes = runner_.header_bytes(),
               .queued = runner_.slots().waiting(),
               .worker_restarts = runner_.lost_workers()};
  if (shared_) {
    counts.shared_cache = shared_->is_down() ? "down" : "up";
    counts.shared_errors = shared_->errors();
    counts.shared_rejections = shared_->rejections();
  }
  co_return counts;
}

}  // namespace kiln::server
