#include "proto/wire/decoder.hpp"

#include "proto/limits.hpp"
#include "proto/schema/messages_generated.h"
#include "proto/wire/flat.hpp"

namespace kiln::proto {
namespace {

using flat::read;

Device read_device(const fb::Device* device) {
  return {.capability = device->capability(),
          .driver_version = device->driver_version(),
          .name = read(device->name())};
}

TargetRequest read_target(const fb::TargetRequest* table) {
  if (table == nullptr) return {};
  TargetRequest request{.target = read(table->target()),
                        .without = read(table->without()),
                        .toolchain = read(table->toolchain())};
  if (table->visible_devices() != nullptr) request.visible_devices = read(table->visible_devices());
  request.device_order = read(table->device_order());
  if (table->device() != nullptr) request.device = read_device(table->device());
  return request;
}

ContentsPtr read_contents(const fb::SourceEntry& entry, Decoder::Slots& slots) {
  if (entry.text() != nullptr) {
    slots.bytes += entry.text()->size();
    if (slots.bytes > limits::source_bytes || slots.texts.size() == limits::source_entries) {
      throw Error(ErrorCode::protocol,
                  concat("Received more source text than a connection may hold: ",
                         limits::source_bytes, " bytes in ", limits::source_entries, " files."));
    }
    return slots.texts.emplace_back(std::make_shared<const Contents>(read(entry.text())));
  }
  if (entry.slot() > slots.texts.size()) {
    throw Error(ErrorCode::protocol, "Received a request for a file that was never sent.");
  }
  return entry.slot() == 0 ? nullptr : slots.texts[entry.slot() - 1];
}

SourceSet read_sources(const fb::Sources& table, Decoder::Slots& slots) {
  if (table.forget()) slots = {.generation = slots.generation + 1};
  SourceSet sources{.entries = {},
                    .main = read(table.main()),
                    .include_dirs = read(table.include_dirs()),
                    .pre_includes = read(table.pre_includes()),
                    .places = read(table.places())};
  const std::vector<std::string> folders = read(table.alias_folders());
  const std::vector<std::string> targets = read(table.alias_entries());
  for (std::size_t i = 0; i < std::min(folders.size(), targets.size()); ++i)
    sources.aliases[folders[i]] = targets[i];
  if (table.list_slot() > slots.lists.size()) {
    throw Error(ErrorCode::protocol, "Received a request for a list of files that was never sent.");
  }
  if (table.list_slot() > 0) sources.entries = slots.lists[table.list_slot() - 1];
  if (table.entries() == nullptr) return sources;

  SourceEntries::Map entries;
  std::size_t name_bytes = 0;
  for (const fb::SourceEntry* entry : *table.entries()) {
    flat::Verified::count(0);
    std::string path = read(entry->path());
    SourceEntry value{.contents = read_contents(*entry, slots), .link = read(entry->link())};
    name_bytes += path.size() + value.link.size();
    entries.emplace_hint(entries.end(), std::move(path), std::move(value));
  }
  sources.entries = SourceEntries(std::move(entries));
  if (table.keep_list()) {
    slots.listed += std::max<std::size_t>(1, sources.entries.size());
    if (slots.listed > limits::source_entries ||
        name_bytes > sources.entries.size() * 2 * limits::path_bytes) {
      throw Error(ErrorCode::protocol,
                  concat("Received lists of more than the ", limits::source_entries,
                         " files that a connection may hold."));
    }
    slots.name_bytes += name_bytes;
    slots.lists.push_back(sources.entries);
  }
  return sources;
}

CarriedKernel read_carried(const fb::CarriedKernel& table, Decoder::Slots& slots) {
  CarriedKernel carried{.library = read(table.library()),
                        .kernel = read(table.kernel()),
                        .manifest = read(table.manifest()),
                        .sources = {},
                        .left_out = flat::read_numbers(table.left_out())};
  const std::vector<std::string> files = read(table.files());
  if (files.size() != (table.sources() != nullptr ? table.sources()->size() : 0) ||
      files.size() > limits::carried_sources) {
    throw Error(ErrorCode::protocol, "Received a library kernel with the wrong number of sources.");
  }
  for (flatbuffers::uoffset_t i = 0; i < files.size(); ++i) {
    carried.sources.emplace_back(files[i], read_sources(*table.sources()->Get(i), slots));
  }
  return carried;
}

CompileRequest read_body(const fb::CompileRequest& table, Decoder::Slots& slots) {
  CompileRequest request{.name = read(table.name()),
                         .kernels = read(table.kernels()),
                         .target = read_target(table.target()),
                         .defines = read(table.defines()),
                         .flags = read(table.flags()),
                         .warming = table.warming(),
                         .for_bundle = table.for_bundle(),
                         .prune = table.prune(),
                         .ahead = table.ahead(),
                         .strict = table.strict(),
                         .dump = table.dump(),
                         .compiler = static_cast<Compiler>(table.compiler()),
                         .own_cccl = table.own_cccl()};
  if (table.sources() != nullptr) request.sources = read_sources(*table.sources(), slots);
  if (table.carried() != nullptr) request.carried = read_carried(*table.carried(), slots);
  return request;
}

CompileReply read_body(const fb::CompileReply& table) {
  return {.origin = static_cast<Origin>(table.origin()),
          .artifact = std::make_shared<const std::string>(read(table.artifact())),
          .variant = read(table.variant()),
          .notes = read(table.notes()),
          .tree_folders = read(table.tree_folders()),
          .launch = {.block = read(table.block()),
                     .cluster = read(table.cluster()),
                     .shared_bytes = table.shared_bytes()},
          .bundle_entries = read(table.bundle_entries()),
          .fleeting = table.fleeting(),
          .dump = read(table.dump()),
          .toolkit_folders = flat::read_numbers(table.toolkit_folders())};
}

Hello read_body(const fb::Hello& table) {
  return {.oldest_version = table.oldest_version(),
          .newest_version = table.newest_version(),
          .release = read(table.release())};
}

Welcome read_body(const fb::Welcome& table) {
  return {.version = table.version(),
          .release = read(table.release()),
          .libraries = read(table.libraries())};
}

Listing read_body(const fb::ListReply& table) {
  const auto read_kernel = [](const fb::LibraryKernel* kernel) {
    const auto items_of = [](const fb::NamedList* list) { return read(list->items()); };
    const auto name_and_items_of = [](const fb::NamedList* list) {
      return std::pair(read(list->name()), read(list->items()));
    };
    return LibraryKernel{.name = read(kernel->name()),
                         .library = read(kernel->library()),
                         .description = read(kernel->description()),
                         .variants = read(kernel->variants()),
                         .requirements = flat::read_each(kernel->requirements(), items_of),
                         .parameters = flat::read_each(kernel->parameters(), name_and_items_of)};
  };
  return {.kernels = flat::read_each(table.kernels(), read_kernel),
          .problems = read(table.problems())};
}

TargetFeatures read_body(const fb::FeaturesReply& table) {
  const auto read_state = [](const fb::FeatureState* state) {
    return std::pair(read(state->name()), state->on());
  };
  return {.target = read(table.target()),
          .features = flat::read_each(table.features(), read_state)};
}

Latencies read_latencies(const fb::Latencies* table) {
  if (table == nullptr) return {};
  return {.bounds = flat::read_numbers(table->bounds()),
          .counts = flat::read_numbers(table->counts()),
          .total_seconds = table->total_seconds()};
}

Stats read_body(const fb::StatsReply& table) {
  return {.pid = table.pid(),
          .jobs = table.jobs(),
          .compiles = table.compiles(),
          .warm_compiles = table.warm_compiles(),
          .hits = table.hits(),
          .errors = table.errors(),
          .cache_bytes = table.cache_bytes(),
          .memory_cache_bytes = table.memory_cache_bytes(),
          .header_cache_bytes = table.header_cache_bytes(),
          .connections = table.connections(),
          .queued = table.queued(),
          .request_bytes = table.request_bytes(),
          .worker_restarts = table.worker_restarts(),
          .served = flat::read_numbers(table.served()),
          .hit_latencies = read_latencies(table.hit_latencies()),
          .compile_latencies = read_latencies(table.compile_latencies()),
          .seconds_saved = table.seconds_saved(),
          .shared_cache = read(table.shared_cache()),
          .shared_errors = table.shared_errors(),
          .shared_rejections = table.shared_rejections()};
}

DoctorRequest read_body(const fb::DoctorRequest& table) {
  DoctorRequest request;
  request.devices = flat::read_each(table.devices(), read_device);
  if (table.visible_devices() != nullptr) request.visible_devices = read(table.visible_devices());
  request.device_order = read(table.device_order());
  return request;
}

DoctorReply read_body(const fb::DoctorReply& table) {
  const auto read_plan = [](const fb::DevicePlan* plan) {
    return DevicePlan{.device = read_device(plan->device()),
                      .target = read(plan->target()),
                      .toolchain = read(plan->toolchain()),
                      .notes = read(plan->notes()),
                      .problem = read(plan->problem())};
  };
  const auto read_toolchain = [](const fb::ToolchainFacts* facts) {
    return ToolchainFacts{.name = read(facts->name()),
                          .folder = read(facts->folder()),
                          .oldest_capability = facts->oldest_capability(),
                          .newest_capability = facts->newest_capability(),
                          .has_headers = facts->has_headers(),
                          .confined = facts->confined(),
                          .nvcc = read(facts->nvcc()),
                          .host_compiler = read(facts->host_compiler()),
                          .nvcc_problem = read(facts->nvcc_problem())};
  };
  return {.pid = table.pid(),
          .client_devices = flat::read_each(table.client_devices(), read_plan),
          .daemon_devices = flat::read_each(table.daemon_devices(), read_plan),
          .no_device_reason = read(table.no_device_reason()),
          .toolchains = flat::read_each(table.toolchains(), read_toolchain),
          .toolkit_problems = read(table.toolkit_problems()),
          .cache_folder = read(table.cache_folder()),
          .cache_bytes = table.cache_bytes(),
          .cache_limit = table.cache_limit(),
          .cache_problem = read(table.cache_problem()),
          .no_compile = table.no_compile(),
          .bundle_entries = table.bundle_entries()};
}

CacheRequest read_body(const fb::CacheRequest& table) {
  const auto if_given = [](std::int64_t bound) {
    return bound < 0 ? std::nullopt : std::optional(bound);
  };
  return {.action = static_cast<CacheRequest::Action>(table.action()),
          .most_bytes = if_given(table.most_bytes()),
          .most_seconds = if_given(table.most_seconds())};
}

CacheReply read_body(const fb::CacheReply& table) {
  const auto read_entry = [](const fb::CacheEntry* entry) {
    return CacheEntry{.key = read(entry->key()),
                      .source = read(entry->source()),
                      .kernels = read(entry->kernels()),
                      .target = read(entry->target()),
                      .toolchain = read(entry->toolchain()),
                      .bytes = entry->bytes(),
                      .last_used = entry->last_used()};
  };
  return {.entries = flat::read_each(table.entries(), read_entry),
          .count = table.count(),
          .removed = table.removed(),
          .removed_bytes = table.removed_bytes(),
          .cache_bytes = table.cache_bytes()};
}

Body read_body(const fb::Message& root, Decoder::Slots& slots) {
  // The verifier accepts a union that has a type and no table.
  if (root.body() == nullptr) return Unknown{};
  switch (root.body_type()) {
    case fb::Body::Hello: return read_body(*root.body_as_Hello());
    case fb::Body::Welcome: return read_body(*root.body_as_Welcome());
    case fb::Body::Failure: return read(*root.body_as_Failure());
    case fb::Body::CompileRequest: return read_body(*root.body_as_CompileRequest(), slots);
    case fb::Body::CompileReply: return read_body(*root.body_as_CompileReply());
    case fb::Body::ListRequest: return ListRequest{};
    case fb::Body::ListReply: return read_body(*root.body_as_ListReply());
    case fb::Body::FeaturesRequest:
      return FeaturesRequest{read_target(root.body_as_FeaturesRequest()->target())};
    case fb::Body::FeaturesReply: return read_body(*root.body_as_FeaturesReply());
    case fb::Body::StatsRequest: return StatsRequest{};
    case fb::Body::StatsReply: return read_body(*root.body_as_StatsReply());
    case fb::Body::Ping: return Ping{};
    case fb::Body::Stop: return Stop{};
    case fb::Body::Pong: return Pong{root.body_as_Pong()->pid()};
    case fb::Body::DoctorRequest: return read_body(*root.body_as_DoctorRequest());
    case fb::Body::DoctorReply: return read_body(*root.body_as_DoctorReply());
    case fb::Body::CacheRequest: return read_body(*root.body_as_CacheRequest());
    case fb::Body::CacheReply: return read_body(*root.body_as_CacheReply());
    case fb::Body::NONE: break;
  }
  return Unknown{};
}

}  // namespace

std::size_t Decoder::held_bytes() const {
  constexpr std::size_t bytes_of_bookkeeping = 200;
  return slots_.bytes + slots_.name_bytes +
         (slots_.texts.size() + slots_.listed) * bytes_of_bookkeeping;
}

Message Decoder::message(std::string_view payload) {
  const auto verified =
      flat::Verified::as<fb::Message>(payload, fb::MessageIdentifier(), "message");
  const auto& root = *flatbuffers::GetRoot<fb::Message>(payload.data());
  return {.id = root.id(), .body = read_body(root, slots_)};
}

}  // namespace kiln::proto
