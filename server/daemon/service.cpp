#include "server/daemon/service.hpp"

#include <algorithm>

#include "proto/archive/records.hpp"
#include "proto/limits.hpp"
#include "server/daemon/checkup.hpp"
#include "server/daemon/sizes.hpp"
#include "server/installation.hpp"
#include "server/key/key.hpp"
#include "server/record/recorded_request.hpp"
#include "server/resolve/carried.hpp"
#include "server/resolve/host_flags.hpp"

namespace kiln::server {
namespace {

using proto::concat;

// The entry by which a bundle gives this answer again.
Entry entry_for_bundle(const Found& found, const Job& job, const Choice& choice) {
  if (!found.worth_keeping) {
    throw Error(ErrorCode::invalid_argument,
                "The source uses __TIME__, __DATE__ or __TIMESTAMP__, so it cannot be bundled.");
  }
  if (const Entry* bundled = found.bundled)
    return {.artifact = bundled->artifact,
            .outline = bundled->outline,
            .builder = bundled->builder,
            .version = bundled->version,
            .processor = bundled->processor};
  return {found.artifact, Outline::of(job), choice.toolchain->identity};
}

// What -arch and its like name. It counts only if nothing else decides the target.
std::string target_in_flags(const proto::CompileRequest& request) {
  if (request.strict || request.target.device || !proto::is_native(request.target.target))
    return {};
  std::vector<std::string> flags = request.flags;
  return take_host_flags(flags).only_target();
}

// Where the files lie counts only if the code will say so.
void settle_places(Resolved& resolved) {
  std::vector<std::string>& places = resolved.job.sources.places;
  if (std::ranges::none_of(resolved.job.options, proto::asks_for_debug_information)) {
    places.clear();
  } else if (resolved.gatherer) {
    places = resolved.gatherer->tree_folders();
  }
}

void add_dump(proto::CompileReply& reply, std::vector<proto::DumpFile> workings,
              const Resolved& resolved, const Caller& caller) {
  if (workings.empty()) {
    reply.notes.push_back(concat("The dump has only what was served, since ",
                                 reply.origin == Origin::bundle
                                     ? "that came from a bundle."
                                     : "the daemon could not compile it again."));
  }
  reply.dump = std::move(workings);
  if (!resolved.name) return;
  // Other users may run a library's kernels, but need not be able to read its folder.
  if (!caller.owns_daemon) {
    reply.notes.emplace_back(
        "The dump lacks the library's sources, which only the daemon's user gets.");
    return;
  }
  for (const auto& [path, entry] : resolved.job.sources.entries) {
    if (entry.contents) reply.dump.push_back({"sources/" + path, entry.contents->text()});
  }
}

}  // namespace

Service::Service(asio::io_context& io, const Settings& settings, Archives& archives,
                 const Roster& roster)
    : io_(io),
      settings_(settings),
      roster_(roster),
      bundles_(archives.bundles),
      recorder_(archives.recorder),
      detection_(io),
      toolchains_(settings.toolkits, settings.toolkit_search,
                  settings.cache_dir.empty() ? "" : settings.cache_dir + "/toolchains"),
      resolver_(settings.libraries, installation().builtin_library, bundles_.recipes()),
      supplier_(io, settings, toolchains_) {}

Async<proto::Body> Service::answer(proto::Body request, Caller caller) {
  proto::Failure failure;
  try {
    require_within_limits(request);
    if (const auto* compile = std::get_if<proto::CompileRequest>(&request))
      co_return co_await serve(*compile, caller);
    if (const auto* asked = std::get_if<proto::FeaturesRequest>(&request))
      co_return co_await features(*asked, caller);
    if (const auto* asked = std::get_if<proto::CacheRequest>(&request))
      co_return co_await supplier_.maintain(*asked, caller);
    if (std::holds_alternative<proto::StatsRequest>(request)) co_return co_await stats(caller);
    if (std::holds_alternative<proto::ListRequest>(request)) co_return resolver_.list();
    if (const auto* asked = std::get_if<proto::DoctorRequest>(&request))
      co_return co_await doctor(*asked, caller);
    throw Error(ErrorCode::protocol,
                "This daemon does not know that request; it may be older than the client.");
  } catch (const Cancelled&) {
    co_return proto::Failure{ErrorCode::no_daemon, "The daemon stopped before the compile ended."};
  } catch (const Error& error) {
    failure = {error.code(), proto::printable(error.what())};
  } catch (const std::exception& error) {
    failure = {ErrorCode::internal, proto::printable(error.what())};
  }
  tally_.note_error();
  log::write(failure.code == ErrorCode::internal ? log::Level::error : log::Level::debug,
             failure.message);
  co_return failure;
}

// The way of a request. Unless it is left to bundles, there is one choice and it has the code.
Async<proto::CompileReply> Service::serve_once(const proto::CompileRequest& request,
                                               const Caller& caller) {
  const auto start = proto::Clock::now();
  const Choices choices = co_await choose_targets(request.target, target_in_flags(request), caller);
  std::vector<Resolved> tried;
  for (const Choice& choice : choices.list) {
    std::optional<Resolved> resolved = resolve(request, choices, choice);
    if (!resolved) continue;

    resolved->job.keeps_workings = request.dump;
    Found found;
    std::vector<Entry> steps;
    do {
      settle_places(*resolved);
      found = co_await look_up(request, choices.asked, choice, *resolved, caller);
      if (found.artifact && request.for_bundle)
        steps.push_back(entry_for_bundle(found, resolved->job, choice));
    } while (found.artifact && resolved->add_existing(found.artifact->missing));

    if (!found.artifact) {
      tried.push_back(std::move(*resolved));
      continue;
    }
    if (request.carried && !resolved->gatherer)
      require_nothing_left_out(*request.carried, resolved->source, found.artifact->missing);
    if (recorder_) co_await record(request, choices.asked, *resolved, found.artifact.get(), caller);
    proto::CompileReply reply = make_reply(found, choice, *resolved, std::move(steps));
    // A bundle is served where the toolkit may be another, so it needs every step to the kernel.
    if (found.bundled == nullptr && !request.for_bundle && !recorder_ &&
        !found.artifact->missing.empty())
      reply.toolkit_folders = choice.toolchain->toolkit_folders;
    if (request.dump && !request.ahead) {
      auto workings = co_await supplier_.workings(found, resolved->job, choice.toolchain, caller);
      add_dump(reply, std::move(workings), *resolved, caller);
    }
    count(found, start);
    co_return reply;
  }
  if (recorder_) co_await record(request, choices.asked, tried.front(), nullptr, caller);
  explain_miss(request, choices, tried);
}

// Nothing if no variant suits one of the lesser choices.
std::optional<Resolved> Service::resolve(const proto::CompileRequest& request,
                                         const Choices& choices, const Choice& choice) try {
  return resolver_.resolve(request, choice.target, choice.features, [&](const Resolved& named) {
    return bundles_.find(named, Outline::in_brief(named.job), choices.asked) != nullptr;
  });
} catch (const Error& error) {
  if (error.code() != ErrorCode::unsupported_target || &choice == &choices.list.front()) throw;
  return std::nullopt;
}

Async<Found> Service::look_up(const proto::CompileRequest& request,
                              const proto::TargetRequest& asked, const Choice& choice,
                              const Resolved& resolved, const Caller& caller) {
  // Hashing much text could hold up other clients' hits.
  const proto::SourceEntries& entries = resolved.job.sources.entries;
  const auto hash = [&] { return sources_digest(resolved.job.sources); };
  if (!entries.has_digest() && entries.text_bytes() > proto::limits::mebibyte)
    co_await run_on(supplier_.files(), io_, caller, hash);

  const Outline outline = Outline::in_brief(resolved.job);
  Found found;
  found.bundled = bundles_.find(resolved, outline, asked);
  if (found.bundled != nullptr) {
    found.artifact = found.bundled->artifact;
    found.origin = Origin::bundle;
  } else if (choice.toolchain && resolved.has_sources()) {
    const Digest key = make_key(request_digest(outline), choice.toolchain->identity);
    found = co_await supplier_.fetch(key, resolved.job, choice.toolchain, caller, request.warming);
    // The error may have said which headers to install, and the user may have done so.
    const auto has_more_headers = [&] {
      return std::ranges::count(toolchains_.find_new()->usable, choice.toolchain) == 0;
    };
    if (found.artifact && found.artifact->failed && found.origin != Origin::compiled) {
      const bool has_changed = co_await run_on(supplier_.files(), io_, caller, has_more_headers);
      if (has_changed) throw ToolchainChanged();
    }
  }
  co_return found;
}

Async<proto::CompileReply> Service::serve(const proto::CompileRequest& request,
                                          const Caller& caller) {
  const auto refresh = [&] {
    toolchains_.refresh();
    return true;
  };
  for (int attempt = 0; attempt < 3; ++attempt) {
    try {
      if (toolchains_.may_be_stale()) co_await run_on(supplier_.files(), io_, caller, refresh);
      co_return co_await serve_once(request, caller);
    } catch (const ToolchainChanged&) {
      log::debug("Asking again, with the toolchain identified anew");
    }
  }
  throw Error(ErrorCode::internal,
              "The CUDA toolkit's files keep changing. Ask again once it is installed.");
}

Async<Service::Choices> Service::choose_targets(proto::TargetRequest request,
                                                std::string without_gpu, const Caller& caller) {
  if (proto::is_native(request.target) && !request.device) {
    const DeviceView view{request.visible_devices, request.device_order};
    const LocalDevices local = co_await detection_.devices(view, caller);
    if (!local.devices.empty()) {
      request.device = local.devices.front();
    } else if (!without_gpu.empty()) {
      request.target = std::move(without_gpu);
    } else {
      throw Error(ErrorCode::no_device,
                  concat("There is no GPU to compile for (", local.problem,
                         ") and no target was given. Name one, as in --target sm_90a."));
    }
  }

  Choices choices;
  std::optional<Choice> compilable;
  for (auto toolchains = toolchains_.state(); !compilable;) {
    try {
      compilable = choose(request, *toolchains);
      break;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported_target) throw;
      choices.why_no_compile = error.what();
    }
    if (settings_.no_compile) break;
    // That error says what to install, and the user may have done so since the daemon last looked.
    const auto look_again = [&] { return toolchains_.find_new(); };
    const auto now = co_await run_on(supplier_.files(), io_, caller, look_again);
    if (std::exchange(toolchains, now) != now) continue;
    if (bundles_.size() == 0) throw Error(ErrorCode::unsupported_target, choices.why_no_compile);
    break;
  }

  if (compilable && !settings_.no_compile) {
    choices.why_no_compile.clear();
    choices.list.push_back(std::move(*compilable));
  } else {
    if (settings_.no_compile)
      choices.why_no_compile =
          "The daemon runs with --no-compile, so add it to a bundle with `kiln warm --output`.";
    choices.list = choose_prebuilt(request, bundles_.targets(), compilable);
  }
  choices.asked = std::move(request);
  co_return choices;
}

// With no `answer`, it is a miss of a daemon that cannot compile: just what its next bundle needs.
Async<> Service::record(const proto::CompileRequest& request, const proto::TargetRequest& asked,
                        const Resolved& resolved, const CachedArtifact* answer,
                        const Caller& caller) {
  const bool failed = answer != nullptr && answer->failed;
  if (failed && (!answer->lacks_a_header || resolved.name)) co_return;
  // A replay would bundle that kernel under its name, for every user.
  if (request.carried && !caller.owns_daemon) co_return;
  const RequestIdentity identity = identify_request(resolver_, request, asked, resolved);
  if (recorder_->has(identity)) co_return;

  char kind = failed ? proto::record::step : proto::record::request;
  if (answer == nullptr) kind = proto::record::miss;
  proto::CompileRequest recorded = request_to_record(resolver_, request, asked, resolved);
  const auto write = [&, &recorder = *recorder_] {
    recorder.add(identity, kind, std::move(recorded));
    return true;
  };
  co_await run_on(supplier_.files(), io_, caller, write);
}

proto::CompileReply Service::make_reply(const Found& found, const Choice& choice,
                                        const Resolved& resolved, std::vector<Entry> steps) {
  proto::CompileReply reply;
  if (!steps.empty()) steps.back().served_as = resolved.name;
  for (const Entry& step : steps) reply.bundle_entries.push_back(pack_entry(step));
  reply.fleeting = !found.worth_keeping;
  reply.origin = found.origin;
  reply.artifact = {found.artifact, &found.artifact->bytes};
  reply.variant = resolved.variant;
  reply.notes = choice.notes;
  reply.notes.insert(reply.notes.end(), resolved.notes.begin(), resolved.notes.end());
  if (!found.why_compiled.empty()) reply.notes.push_back(found.why_compiled);
  reply.launch = resolved.launch;
  if (resolved.gatherer) reply.tree_folders = resolved.gatherer->tree_folders();
  return reply;
}

void Service::count(const Found& found, proto::Clock::time_point start) {
  if (found.artifact->failed) {
    tally_.note_error();
  } else {
    tally_.note_served(found.origin, proto::Clock::now() - start, found.artifact->compile_time);
  }
}

std::string Service::why_not_ready() {
  const bool has_a_source = bundles_.size() > 0 || !toolchains_.state()->usable.empty();
  return has_a_source ? "" : "It has neither a CUDA toolkit nor a bundle.";
}

void Service::explain_miss(const proto::CompileRequest& request, const Choices& choices,
                           std::span<const Resolved> tried) const {
  std::vector<Outline> outlines;
  for (const Resolved& each : tried) outlines.push_back(Outline::of(each.job));
  const Job& job = tried.front().job;
  const std::string source(
      proto::file_name_of(request.sources ? job.sources.main : tried.front().source));

  std::string what = request.sources ? source : request.name;
  if (!job.kernels.empty()) what += concat(" (", proto::join(job.kernels, ", "), ")");
  what += concat(" for ", choices.asked.device && proto::is_native(request.target.target)
                              ? proto::describe(*choices.asked.device)
                              : job.target.name());
  if (!job.options.empty()) what += " with " + proto::join(job.options, " ");
  throw Error(ErrorCode::not_found,
              concat("There is no code for ", what, ". ",
                     bundles_.describe_nearest(source, outlines, choices.asked), " ",
                     choices.why_no_compile.empty()
                         ? "To compile it, give the daemon its library with --library."
                         : choices.why_no_compile));
}

Async<TargetFeatures> Service::features(const proto::FeaturesRequest& request,
                                        const Caller& caller) {
  // What a named target has does not depend on a toolchain for it being installed.
  proto::Target target;
  if (proto::is_native(request.target.target)) {
    const Choices choices = co_await choose_targets(request.target, "", caller);
    target = choices.list.front().target;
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

Async<proto::DoctorReply> Service::doctor(const proto::DoctorRequest& request,
                                          const Caller& caller) {
  const DeviceView view{request.visible_devices, request.device_order};
  const LocalDevices local = co_await detection_.devices(view, caller);
  const auto look = [&] {
    return check_up(request, local, settings_, toolchains_, bundles_, supplier_.disk(),
                    supplier_.host());
  };
  co_return co_await run_on(supplier_.files(), io_, caller, look);
}

Async<Stats> Service::stats(const Caller& caller) {
  Stats counts = co_await supplier_.stats(caller);
  tally_.add_to(counts);
  counts.connections = roster_.size();
  counts.request_bytes = roster_.bytes();
  co_return counts;
}

}  // namespace kiln::server
