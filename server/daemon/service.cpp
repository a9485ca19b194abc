#include "server/daemon/service.hpp"

#include <unistd.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

#include "proto/limits.hpp"
#include "server/compile/fork.hpp"
#include "server/compile/source_folder.hpp"
#include "server/daemon/checkup.hpp"
#include "server/installation.hpp"
#include "server/key/key.hpp"

namespace kiln::server {

Service::Service(asio::io_context& io, const Settings& settings)
    : io_(io),
      settings_(settings),
      compile_time_(settings.limits.time),
      detection_(io),
      toolchains_(settings.toolkits, settings.toolkit_search),
      resolver_(settings.libraries, installation().builtin_library),
      memory_(settings.memory_cache_size),
      disk_(settings.cache_dir, settings.cache_size),
      compiler_(settings.jobs, settings.limits, settings.header_cache_size) {
  files_.submit(SourceFolder::sweep);
  const auto toolchains = toolchains_.state();
  if (toolchains->usable.empty()) {
    log::warn(
        "No NVRTC was found, so nothing can be compiled. Name a CUDA toolkit with --toolkit.");
    return;
  }
  files_.submit([this, first = toolchains->usable.front()] { compiler_.prepare(first); });
  if (!toolchains->usable.front()->confines)
    log::warn("This kernel has no Landlock, so compiles are not confined by it");
}

Async<proto::Body> Service::answer(proto::Body request, Caller caller) {
  proto::Failure failure;
  try {
    if (const auto* compile = std::get_if<proto::CompileRequest>(&request))
      co_return co_await serve(*compile, caller);
    if (const auto* asked = std::get_if<proto::FeaturesRequest>(&request))
      co_return co_await features(*asked);
    if (std::holds_alternative<proto::StatsRequest>(request)) co_return co_await stats();
    if (std::holds_alternative<proto::ListRequest>(request)) co_return resolver_.list();
    if (const auto* asked = std::get_if<proto::DoctorRequest>(&request))
      co_return co_await doctor(*asked);
    throw Error(ErrorCode::protocol,
                "This daemon does not know that request; it may be older than the client.");
  } catch (const Cancelled&) {
    co_return proto::Failure{ErrorCode::no_daemon, "The daemon stopped before the compile ended."};
  } catch (const Error& error) {
    failure = {error.code(), proto::printable(error.what())};
  } catch (const std::exception& error) {
    failure = {ErrorCode::internal, proto::printable(error.what())};
  }
  ++errors_;
  log::write(failure.code == ErrorCode::internal ? log::Level::error : log::Level::debug,
             failure.message);
  co_return failure;
}

// The way of a request.
Async<proto::CompileReply> Service::serve_once(const proto::CompileRequest& request,
                                               const Caller& caller) {
  const Choice choice = co_await choose_target(request.target);
  Resolved resolved = resolver_.resolve(request, choice.target, choice.features);
  Found found;
  do {
    const Digest key = co_await key_of(resolved.job, *choice.toolchain);
    found = co_await fetch(key, resolved.job, choice.toolchain, caller);
  } while (resolved.add_existing(found.artifact->missing));

  proto::CompileReply reply;
  reply.origin = found.origin;
  reply.artifact = {found.artifact, &found.artifact->bytes};
  reply.variant = resolved.variant;
  reply.notes = choice.notes;
  reply.launch = resolved.launch;
  if (resolved.gatherer) reply.tree_folders = resolved.gatherer->tree_folders();
  if (found.artifact->failed) {
    ++errors_;
  } else if (found.origin != Origin::compiled) {
    ++hits_;
  }
  co_return reply;
}

Async<proto::CompileReply> Service::serve(const proto::CompileRequest& request,
                                          const Caller& caller) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    try {
      co_return co_await serve_once(request, caller);
    } catch (const ToolchainChanged&) {
      log::debug("Asking again, with the toolchain identified anew");
    }
  }
  throw Error(ErrorCode::internal,
              "The CUDA toolkit's files keep changing. Ask again once it is installed.");
}

Async<Choice> Service::choose_target(proto::TargetRequest request) {
  if (proto::is_native(request.target) && !request.device) {
    const LocalDevices local = co_await detection_.devices(request.visible_devices);
    if (local.devices.empty()) {
      throw Error(ErrorCode::no_device,
                  proto::concat("There is no GPU to compile for (", local.problem,
                                ") and no target was given. Name one, as in --target sm_90a."));
    }
    request.device = local.devices.front();
  }
  try {
    co_return choose(request, *toolchains_.state());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported_target) throw;
  }
  // That error says what to install, and the user may have done so since the daemon last looked.
  const auto look_again = [&] { return toolchains_.find_new(); };
  const auto toolchains = co_await run_on(files_, io_, look_again);
  co_return choose(request, *toolchains);
}

Async<Digest> Service::key_of(const Job& job, const Toolchain& toolchain) {
  std::size_t bytes = 0;
  for (const auto& [path, entry] : job.sources.entries)
    bytes += entry.contents ? entry.contents->text().size() : 0;
  const auto hash = [&] { return make_key(job, toolchain.identity); };
  if (bytes < proto::limits::mebibyte) co_return hash();
  co_return co_await run_on(files_, io_, hash);  // It could hold up other clients' hits.
}

Async<Service::Found> Service::fetch(const Digest& key, const Job& job,
                                     const ToolchainPtr& toolchain, const Caller& caller) {
  Found found;
  found.artifact = memory_.find(key);
  if (found.artifact) {
    disk_.note_use(key);
    found.origin = Origin::memory;
    co_return found;
  }

  const auto [place, leads] = flights_.try_emplace(key);
  if (leads) place->second = std::make_shared<Flight>(io_);
  const std::shared_ptr<Flight> flight = place->second;
  if (leads) {
    asio::co_spawn(io_, fly(flight, key, job, toolchain, caller.user), asio::detached);
  } else {
    log::debug("Joining the request in flight for ", proto::file_name_of(job.sources.main));
  }

  ++flight->waiters;
  const std::stop_callback on_leaving(caller.gone, [&] {
    if (--flight->waiters > 0) return;
    flight->unwanted.request_stop();
    land(key, *flight);
  });
  found = co_await flight->found.get();
  if (!leads && found.origin == Origin::compiled) found.origin = Origin::joined;
  co_return found;
}

Async<> Service::fly(std::shared_ptr<Flight> flight, Digest key, Job job, ToolchainPtr toolchain,
                     uid_t user) {
  const auto read_disk = [&] { return disk_.find(key); };
  const auto run_compiler = [&] {
    return compile(key, job, toolchain, user, flight->unwanted.get_token());
  };
  try {
    Found found;
    found.origin = Origin::disk;
    found.artifact = co_await run_on(files_, io_, read_disk);
    if (!found.artifact) found = co_await run_on(compiler_.slots(), io_, run_compiler);
    if (found.worth_keeping) memory_.put(key, found.artifact);
    flight->found.settle(found, nullptr);
  } catch (...) {
    flight->found.settle(std::nullopt, std::current_exception());
  }
  land(key, *flight);
}

// Runs in one of the compiler's slots.
Service::Found Service::compile(const Digest& key, const Job& job, const ToolchainPtr& toolchain,
                                uid_t user, const std::stop_token& stop) {
  if (stop.stop_requested()) throw Cancelled();
  const std::string what =
      proto::concat(proto::file_name_of(job.sources.main), " for ", job.target.name());
  const proto::Descriptor lease = disk_.lease(key, stop, proto::Clock::now() + compile_time_);
  if (ArtifactPtr theirs = disk_.find(key))
    return {.artifact = std::move(theirs), .origin = Origin::disk};

  const auto start = proto::Clock::now();
  ++compiles_;
  try {
    Compiled compiled = compiler_.compile(job, toolchain, user, stop);
    if (compiled.warm) ++warm_compiles_;
    compiled.artifact.key = proto::to_hex(key);
    const ArtifactPtr artifact =
        make_cached(compiled.artifact, proto::encode_artifact(compiled.artifact));
    if (compiled.keep == Keep::disk) disk_.put(key, *artifact);

    log::info(artifact->failed ? "Could not compile " : "Compiled ", what, " in ",
              (proto::Clock::now() - start) / std::chrono::milliseconds(1), " ms",
              compiled.warm ? ", with precompiled headers" : "");
    return {.artifact = artifact,
            .origin = Origin::compiled,
            .worth_keeping = compiled.keep != Keep::never};
  } catch (const ToolchainChanged&) {
    toolchains_.replace(*toolchain);
    throw;
  } catch (const Cancelled&) {
    log::info("Cancelled ", what, ": nobody waits for it");
    throw;
  } catch (const Error& error) {
    log::warn(what, ": ", error.what());
    throw;
  }
}

// From here on, a request for `key` starts a flight of its own.
void Service::land(const Digest& key, const Flight& flight) {
  const auto found = flights_.find(key);
  if (found != flights_.end() && found->second.get() == &flight) flights_.erase(found);
}

Async<TargetFeatures> Service::features(const proto::FeaturesRequest& request) {
  // What a named target has does not depend on a toolchain for it being installed.
  proto::Target target;
  if (proto::is_native(request.target.target)) {
    const Choice choice = co_await choose_target(request.target);
    target = choice.target;
  } else {
    target = proto::Target::parse(request.target.target);
  }
  const auto set = proto::FeatureSet::of(target, request.target.without);
  TargetFeatures reply;
  reply.target = target.name();
  for (const proto::Feature& feature : proto::all_features())
    reply.features.emplace_back(feature.name, set.has(feature));
  co_return reply;
}

Async<proto::DoctorReply> Service::doctor(const proto::DoctorRequest& request) {
  const LocalDevices local = co_await detection_.devices(request.visible_devices);
  const auto look = [&] { return check_up(request, local, settings_, toolchains_, disk_); };
  co_return co_await run_on(files_, io_, look);
}

Async<Stats> Service::stats() {
  const auto read_ledger = [&] { return disk_.bytes(); };
  const std::uint64_t cache_bytes = co_await run_on(files_, io_, read_ledger);
  co_return Stats{.pid = static_cast<std::uint32_t>(::getpid()),
                  .jobs = compiler_.slots().capacity(),
                  .compiles = compiles_,
                  .warm_compiles = warm_compiles_,
                  .hits = hits_,
                  .errors = errors_,
                  .cache_bytes = cache_bytes,
                  .memory_cache_bytes = memory_.bytes(),
                  .header_cache_bytes = compiler_.header_bytes()};
}

}  // namespace kiln::server
