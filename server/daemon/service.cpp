#include "server/daemon/service.hpp"

#include "proto/archive/records.hpp"
#include "proto/limits.hpp"
#include "server/compile/fork.hpp"
#include "server/daemon/checkup.hpp"
#include "server/installation.hpp"
#include "server/key/key.hpp"

namespace kiln::server {
namespace {

using proto::concat;

// The entry by which a bundle gives this answer again.
Entry entry_for_bundle(const Entry* bundled, const Found& found, const Job& job,
                       const Choice& choice) {
  if (!found.worth_keeping) {
    throw Error(ErrorCode::invalid_argument,
                "The source uses __TIME__, __DATE__ or __TIMESTAMP__, so it cannot be bundled.");
  }
  if (bundled != nullptr) return {bundled->artifact, bundled->outline, bundled->builder};
  return {found.artifact, Outline::of(job), choice.toolchain->identity};
}

}  // namespace

Service::Service(asio::io_context& io, const Settings& settings, Archives& archives)
    : io_(io),
      settings_(settings),
      bundles_(archives.bundles),
      recorder_(archives.recorder),
      detection_(io),
      toolchains_(settings.toolkits, settings.toolkit_search),
      resolver_(settings.libraries, installation().builtin_library, bundles_.recipes()),
      supplier_(io, settings, toolchains_) {}

Async<proto::Body> Service::answer(proto::Body request, Caller caller) {
  proto::Failure failure;
  try {
    if (const auto* compile = std::get_if<proto::CompileRequest>(&request))
      co_return co_await serve(*compile, caller);
    if (const auto* asked = std::get_if<proto::FeaturesRequest>(&request))
      co_return co_await features(*asked);
    if (const auto* asked = std::get_if<proto::CacheRequest>(&request))
      co_return co_await supplier_.maintain(*asked, caller);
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
  const Choices choices = co_await choose_targets(request.target);
  const Resolver::IsBundled is_bundled = [&](const Resolved& named) {
    return bundles_.find(named, Outline::in_brief(named.job), choices.asked) != nullptr;
  };

  std::vector<Resolved> tried;
  for (const Choice& choice : choices.list) {
    try {
      tried.push_back(resolver_.resolve(request, choice.target, choice.features, is_bundled));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported_target || tried.empty()) throw;
      continue;  // No variant suits this lesser target.
    }
    Resolved& resolved = tried.back();

    Found found;
    std::vector<Entry> steps;
    do {
      const Outline outline = co_await outline_of(resolved.job);
      const Entry* bundled = bundles_.find(resolved, outline, choices.asked);
      found = {.artifact = bundled != nullptr ? bundled->artifact : nullptr,
               .origin = Origin::bundle};
      if (!found.artifact && choice.toolchain && resolved.has_sources()) {
        const Digest key = make_key(request_digest(outline), choice.toolchain->identity);
        found =
            co_await supplier_.fetch(key, resolved.job, choice.toolchain, caller, request.warming);
      }
      if (found.artifact && request.for_bundle)
        steps.push_back(entry_for_bundle(bundled, found, resolved.job, choice));
    } while (found.artifact && resolved.add_existing(found.artifact->missing));
    if (!found.artifact) continue;

    if (recorder_ &&
        (!found.artifact->failed || (found.artifact->lacks_a_header && !resolved.name))) {
      co_await record(request, resolved,
                      found.artifact->failed ? proto::record::step : proto::record::request);
    }
    proto::CompileReply reply = make_reply(found, choice, resolved);
    if (!steps.empty()) steps.back().served_as = resolved.name;
    for (const Entry& step : steps) reply.bundle_entries.push_back(pack_entry(step));
    co_return reply;
  }

  // What a daemon that cannot compile has missed is just what its next bundle needs.
  if (recorder_) co_await record(request, tried.front(), proto::record::request);
  explain_miss(request, choices, tried);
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

Async<Service::Choices> Service::choose_targets(proto::TargetRequest request) {
  if (proto::is_native(request.target) && !request.device) {
    const LocalDevices local = co_await detection_.devices(request.visible_devices);
    if (local.devices.empty()) {
      throw Error(ErrorCode::no_device,
                  concat("There is no GPU to compile for (", local.problem,
                         ") and no target was given. Name one, as in --target sm_90a."));
    }
    request.device = local.devices.front();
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
    const auto now = co_await run_on(supplier_.files(), io_, look_again);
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

Async<Outline> Service::outline_of(const Job& job) {
  std::size_t bytes = 0;
  for (const auto& [path, entry] : job.sources.entries)
    bytes += entry.contents ? entry.contents->text().size() : 0;
  const auto hash = [&] { return Outline::in_brief(job); };
  if (bytes < proto::limits::mebibyte) co_return hash();
  co_return co_await run_on(supplier_.files(), io_, hash);  // It could hold up other clients' hits.
}

Async<> Service::record(const proto::CompileRequest& request, const Resolved& resolved, char kind) {
  const std::string name =
      resolved.name ? concat(resolved.name->library, ':', resolved.name->kernel) : "";
  const Digest identity = Hasher()
                              .add(request_digest(Outline::in_brief(resolved.job)))
                              .add(name)
                              .add(request.target.toolchain)
                              .finish();
  if (!recorder_ || recorder_->has(identity)) co_return;

  proto::CompileRequest recorded = request;
  recorded.name = name;
  recorded.target.target = resolved.job.target.name();
  recorded.target.device.reset();
  recorded.target.visible_devices.reset();
  recorded.warming = recorded.for_bundle = false;
  if (auto carried = resolver_.carry(resolved)) recorded.carried = std::move(carried);
  const auto write = [&, &recorder = *recorder_] {
    recorder.add(identity, kind, std::move(recorded));
    return true;
  };
  co_await run_on(supplier_.files(), io_, write);
}

proto::CompileReply Service::make_reply(const Found& found, const Choice& choice,
                                        const Resolved& resolved) {
  proto::CompileReply reply;
  reply.origin = found.origin;
  reply.artifact = {found.artifact, &found.artifact->bytes};
  reply.variant = resolved.variant;
  reply.notes = choice.notes;
  if (!found.why_compiled.empty()) reply.notes.push_back(found.why_compiled);
  reply.launch = resolved.launch;
  if (resolved.gatherer) reply.tree_folders = resolved.gatherer->tree_folders();
  if (found.artifact->failed) {
    ++errors_;
  } else if (found.origin != Origin::compiled) {
    ++hits_;
  }
  return reply;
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

Async<TargetFeatures> Service::features(const proto::FeaturesRequest& request) {
  // What a named target has does not depend on a toolchain for it being installed.
  proto::Target target;
  if (proto::is_native(request.target.target)) {
    const Choices choices = co_await choose_targets(request.target);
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

Async<proto::DoctorReply> Service::doctor(const proto::DoctorRequest& request) {
  const LocalDevices local = co_await detection_.devices(request.visible_devices);
  const auto look = [&] {
    return check_up(request, local, settings_, toolchains_, bundles_, supplier_.disk());
  };
  co_return co_await run_on(supplier_.files(), io_, look);
}

Async<Stats> Service::stats() {
  Stats counts = co_await supplier_.stats();
  counts.hits = hits_;
  counts.errors = errors_;
  co_return counts;
}

}  // namespace kiln::server
