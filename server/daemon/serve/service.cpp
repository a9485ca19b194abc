#include "server/daemon/serve/service.hpp"

#include "proto/archive/records.hpp"
#include "server/daemon/process/installation.hpp"
#include "server/daemon/serve/doctor.hpp"
#include "server/daemon/serve/reply.hpp"
#include "server/daemon/serve/sizes.hpp"
#include "server/daemon/store/record/recorded_request.hpp"

namespace kiln::server {

/// One compile request on its way.
struct Service::Call {
  const proto::CompileRequest& request;
  const Caller& caller;
  Clock::time_point start;
  Targets targets;
  std::vector<Miss> missed = {};  ///< One for each target that has no code.
};

Service::Service(asio::io_context& io, const Settings& settings, Archives& archives,
                 std::function<void(Stats&)> add_connections)
    : io_(io),
      settings_(settings),
      add_connections_(std::move(add_connections)),
      bundles_(archives.bundles),
      recorder_(archives.recorder),
      toolchains_(settings.toolkits, settings.toolkit_search, settings.memo_folder()),
      resolver_(settings.libraries, installation().builtin_library, bundles_.recipes()),
      store_(io, settings, bundles_, toolchains_),
      targets_(io, settings, toolchains_, bundles_, store_.files()),
      calls_(io, toolchains_, store_, recorder_, counters_) {}

Async<proto::Body> Service::answer(proto::Body request, Caller caller) {
  proto::Failure failure;
  try {
    require_within_limits(request);
    if (const auto* asked = std::get_if<proto::RecallRequest>(&request))
      co_return remembered_.recall(*asked, caller);
    if (auto* compile = std::get_if<proto::CompileRequest>(&request)) {
      // No error is counted, since the client sends the files and asks again.
      if (!remembered_.settle(*compile, caller))
        co_return proto::Failure{ErrorCode::not_found,
                                 "The daemon has forgotten the request's files."};
      if (compile->mends_failure) counters_.withdraw_error();
      if (compile->call) co_return co_await calls_.serve(*compile, caller);
      co_return co_await serve(*compile, caller);
    }
    if (const auto* asked = std::get_if<proto::FeaturesRequest>(&request))
      co_return co_await targets_.features(asked->target, caller);
    if (const auto* asked = std::get_if<proto::TuneRequest>(&request))
      co_return co_await tuners_.serve(*asked, caller);
    if (const auto* asked = std::get_if<proto::CacheRequest>(&request))
      co_return co_await store_.maintain(*asked, caller);
    if (std::holds_alternative<proto::StatsRequest>(request)) co_return co_await stats(caller);
    if (std::holds_alternative<proto::ListRequest>(request)) co_return resolver_.list();
    if (const auto* asked = std::get_if<proto::DoctorRequest>(&request))
      co_return co_await doctor(*asked, caller);
    throw Error(ErrorCode::protocol,
                "This daemon does not know that request; it may be older than the client.");
  } catch (const Cancelled&) {
    co_return proto::Failure{ErrorCode::no_daemon, "The daemon stopped before the compile ended."};
  } catch (const Error& error) {
    failure = {error.code(), printable(error.what())};
  } catch (const std::exception& error) {
    failure = {ErrorCode::internal, printable(error.what())};
  }
  counters_.note_error();
  log::write(failure.code == ErrorCode::internal ? log::Level::error : log::Level::debug,
             failure.message);
  co_return failure;
}

// Tries each target in turn, and starts again if the toolkit's files change meanwhile.
Async<proto::CompileReply> Service::serve(const proto::CompileRequest& request,
                                          const Caller& caller) {
  const auto refresh = [&] {
    toolchains_.refresh();
    return true;
  };
  for (int attempt = 0; attempt < 3; ++attempt) {
    try {
      if (toolchains_.may_be_stale()) co_await run_on(store_.files(), io_, caller, refresh);
      Call call{.request = request, .caller = caller, .start = Clock::now(), .targets = {}};
      call.targets = co_await targets_.choose_for(request, caller);
      for (const Choice& choice : call.targets.choices) {
        std::optional<proto::CompileReply> reply = co_await serve_target(call, choice);
        if (reply) co_return std::move(*reply);
      }
      if (recorder_) co_await record(call, call.missed.front().resolved, nullptr);
      throw explain_miss(request, call.targets, call.missed, bundles_);
    } catch (const ToolchainChanged&) {
      log::debug("Asking again, with the toolchain identified anew");
    }
  }
  throw Error(ErrorCode::internal,
              "The CUDA toolkit's files keep changing. Ask again once it is installed.");
}

// Nothing if there is no code for the target.
Async<std::optional<proto::CompileReply>> Service::serve_target(Call& call, const Choice& choice) {
  std::optional<Resolved> resolved = resolve(call, choice);
  if (!resolved) co_return std::nullopt;
  Lookup lookup(io_, store_, toolchains_, call.request, call.caller, call.targets.asked, choice);
  Answer answer = co_await lookup.answer(*resolved);
  if (answer.artifact) co_return co_await reply_with(call, choice, *resolved, std::move(answer));
  call.missed.push_back({*answer.job, std::move(answer.source), std::move(*resolved)});
  co_return std::nullopt;
}

// Nothing if no variant suits one of the lesser choices.
std::optional<Resolved> Service::resolve(const Call& call, const Choice& choice) try {
  const auto is_bundled = [&](const Resolved& named) {
    return bundles_.find(named, JobSummary::in_brief(named.job), call.targets.asked) != nullptr;
  };
  return resolver_.resolve(call.request, choice.target, choice.features, is_bundled);
} catch (const Error& error) {
  if (error.code() != ErrorCode::unsupported_target || &choice == &call.targets.choices.front())
    throw;
  return std::nullopt;
}

Async<proto::CompileReply> Service::reply_with(const Call& call, const Choice& choice,
                                               const Resolved& resolved, Answer answer) {
  const proto::CompileRequest& request = call.request;
  const Found& found = answer.found;
  if (recorder_) co_await record(call, resolved, found.artifact.get());

  proto::CompileReply reply = make_reply(answer, choice, resolved);
  reply.inputs = std::move(answer.inputs);
  // A bundle is served where the toolkit may be another, so it needs every step to the kernel.
  if (!answer.has_bundled_part && !request.for_bundle && !recorder_ &&
      (!found.artifact->missing.empty() || resolved.link))
    reply.toolkit_folders = choice.toolchain->toolkit_folders;
  if (request.dump && !request.prefetch) {
    auto files = co_await store_.dump_files(found, *answer.job, choice.toolchain, call.caller);
    add_dump(reply, std::move(files), resolved, call.caller);
  }
  if (!found.artifact->failed) {
    counters_.note_served(found.origin, Clock::now() - call.start, found.artifact->compile_time);
  } else if (!request.prefetch) {  // The request that follows a prefetch meets the same failure.
    counters_.note_error();
  }
  co_return reply;
}

// With no `answer`, it is a miss of a daemon that cannot compile: just what its next bundle needs.
Async<> Service::record(const Call& call, const Resolved& resolved, const CachedArtifact* answer) {
  const bool failed = answer != nullptr && answer->failed;
  if (call.request.unrecorded) co_return;
  if (failed && (!answer->lacks_a_header || (resolved.name && call.request.link.empty())))
    co_return;
  // A replay would bundle that kernel under its name, for every user.
  if (call.request.carried && !call.caller.owns_daemon) co_return;
  const proto::TargetRequest& asked = call.targets.asked;
  const RequestIdentity identity = identify_request(resolver_, call.request, asked, resolved);
  if (recorder_->has(identity)) co_return;

  char kind = failed ? proto::record::step : proto::record::request;
  if (answer == nullptr) kind = proto::record::miss;
  proto::CompileRequest recorded = request_to_record(resolver_, call.request, asked, resolved);
  const auto write = [&, &recorder = *recorder_] {
    recorder.add(identity, kind, std::move(recorded));
    return true;
  };
  co_await run_on(store_.files(), io_, call.caller, write);
}

std::string Service::why_not_ready() {
  const bool has_a_source = bundles_.size() > 0 || !toolchains_.state()->usable.empty();
  return has_a_source ? "" : "It has neither a CUDA toolkit nor a bundle.";
}

Async<proto::DoctorReply> Service::doctor(const proto::DoctorRequest& request,
                                          const Caller& caller) {
  const DeviceView view{request.visible_devices, request.device_order};
  const LocalDevices local = co_await targets_.devices().devices(view, caller);
  const auto look = [&] {
    store_.probe_fleet();
    return examine_daemon(request, local, settings_, toolchains_, bundles_, store_.disk(),
                          store_.host());
  };
  co_return co_await run_on(store_.files(), io_, caller, look);
}

Async<Stats> Service::stats(const Caller& caller) {
  Stats counts = co_await store_.stats(caller);
  counters_.add_to(counts);
  add_connections_(counts);
  co_return counts;
}

}  // namespace kiln::server
