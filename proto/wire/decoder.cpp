#include "proto/wire/decoder.hpp"

#include "proto/values/limits.hpp"
#include "proto/wire/flat.hpp"
#include "proto/wire/messages_generated.h"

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

ContentsPtr read_text(const fb::SourceEntry& entry) {
  auto form = entry.verbatim() ? Contents::Form::verbatim : Contents::Form::plain;
  if (entry.is_object()) form = Contents::Form::object;
  return std::make_shared<const Contents>(read(entry.text()), form);
}

ContentsPtr read_contents(const fb::SourceEntry& entry, Decoder::SourceCache& cache) {
  if (entry.text() != nullptr) {
    cache.bytes += entry.text()->size();
    if (cache.bytes > limits::source_bytes || cache.texts.size() == limits::source_entries) {
      throw Error(ErrorCode::protocol,
                  concat("Received more source text than a connection may hold: ",
                         limits::source_bytes, " bytes in ", limits::source_entries, " files."));
    }
    return cache.texts.emplace_back(read_text(entry));
  }
  if (entry.text_id() > cache.texts.size()) {
    throw Error(ErrorCode::protocol, "Received a request for a file that was never sent.");
  }
  return entry.text_id() == 0 ? nullptr : cache.texts[entry.text_id() - 1];
}

SourceEntries read_entries(const fb::Sources& table, Decoder::SourceCache& cache) {
  if (table.list_id() > cache.lists.size()) {
    throw Error(ErrorCode::protocol, "Received a request for a list of files that was never sent.");
  }
  if (table.entries() == nullptr)
    return table.list_id() > 0 ? cache.lists[table.list_id() - 1] : SourceEntries();

  SourceEntries::Map entries;
  std::size_t name_bytes = 0;
  for (const fb::SourceEntry* entry : *table.entries()) {
    flat::Verified::count(0);
    std::string path = read(entry->path());
    SourceEntry value{.contents = read_contents(*entry, cache), .link = read(entry->link())};
    name_bytes += path.size() + value.link.size();
    entries.emplace_hint(entries.end(), std::move(path), std::move(value));
  }
  SourceEntries list(std::move(entries));
  if (table.keep_list()) {
    cache.listed += std::max<std::size_t>(1, list.size());
    if (cache.listed > limits::source_entries ||
        name_bytes > list.size() * 2 * limits::path_bytes) {
      throw Error(ErrorCode::protocol,
                  concat("Received lists of more than the ", limits::source_entries,
                         " files that a connection may hold."));
    }
    cache.name_bytes += name_bytes;
    cache.lists.push_back(list);
  }
  return list;
}

SourceSet read_sources(const fb::Sources& table, Decoder::SourceCache& cache) {
  if (table.forget()) cache = {.generation = cache.generation + 1};
  SourceSet sources{.entries = read_entries(table, cache),
                    .main = read(table.main()),
                    .include_dirs = read(table.include_dirs()),
                    .pre_includes = read(table.pre_includes()),
                    .places = read(table.places())};
  const std::vector<std::string> folders = read(table.alias_folders());
  const std::vector<std::string> targets = read(table.alias_entries());
  for (std::size_t i = 0; i < std::min(folders.size(), targets.size()); ++i)
    sources.aliases[folders[i]] = targets[i];
  if (table.new_texts() == nullptr) return sources;

  SourceEntries::Texts texts;
  for (const fb::SourceEntry* entry : *table.new_texts()) {
    flat::Verified::count(0);
    texts[read(entry->path())] =
        entry->single_use() ? read_text(*entry) : read_contents(*entry, cache);
  }
  sources.entries = sources.entries.with_texts(std::move(texts));
  return sources;
}

CarriedKernel read_carried(const fb::CarriedKernel& table, Decoder::SourceCache& cache) {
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
    carried.sources.emplace_back(files[i], read_sources(*table.sources()->Get(i), cache));
  }
  return carried;
}

CompileRequest read_body(const fb::CompileRequest& table, Decoder::SourceCache& cache) {
  CompileRequest request{.name = read(table.name()),
                         .kernels = read(table.kernels()),
                         .target = read_target(table.target()),
                         .defines = read(table.defines()),
                         .flags = read(table.flags()),
                         .warming = table.warming(),
                         .for_bundle = table.for_bundle(),
                         .prune = table.prune(),
                         .prefetch = table.prefetch(),
                         .strict = table.strict(),
                         .dump = table.dump(),
                         .compiler = static_cast<Compiler>(table.compiler()),
                         .own_cccl = table.own_cccl(),
                         .unrecorded = table.unrecorded(),
                         .recalled = table.recalled(),
                         .lto = table.lto(),
                         .emit = static_cast<Emit>(table.emit()),
                         .mends_failure = table.mends_failure()};
  if (table.sources() != nullptr) request.sources = read_sources(*table.sources(), cache);
  if (table.carried() != nullptr) request.carried = read_carried(*table.carried(), cache);
  if (table.call() != nullptr) request.call = flat::unpack(*table.call());
  if (table.remember() != nullptr) request.remember = flat::unpack(*table.remember());
  request.link = flat::read_each(table.link(), [&](const fb::LinkInput* input) {
    return LinkInput{read_sources(*input->sources(), cache), input->own_cccl()};
  });
  return request;
}

InputReport read_input(const fb::InputReport* table) {
  InputReport input{.built = {}, .tree_folders = read(table->tree_folders())};
  input.built.log = read(table->log());
  input.built.notes = read(table->notes());
  input.built.missing = read(table->missing());
  if (table->failure() != nullptr) input.built.failure = read(*table->failure());
  input.built.compiler = read(table->compiler());
  return input;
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
          .uncacheable = table.uncacheable(),
          .dump = read(table.dump()),
          .toolkit_folders = flat::read_numbers(table.toolkit_folders()),
          .compile_time = std::chrono::microseconds(table.compile_microseconds()),
          .inputs = flat::read_each(table.inputs(), read_input)};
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

Body read_body(const fb::Message& root, Decoder::SourceCache& cache) {
  // The verifier accepts a union that has a type and no table.
  if (root.body() == nullptr) return Unknown{};
  switch (root.body_type()) {
    case fb::Body::Hello: return flat::unpack(*root.body_as_Hello());
    case fb::Body::Welcome: return flat::unpack(*root.body_as_Welcome());
    case fb::Body::Failure: return read(*root.body_as_Failure());
    case fb::Body::CompileRequest: return read_body(*root.body_as_CompileRequest(), cache);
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
    case fb::Body::Pong: return flat::unpack(*root.body_as_Pong());
    case fb::Body::DoctorRequest: return read_body(*root.body_as_DoctorRequest());
    case fb::Body::DoctorReply: return flat::unpack(*root.body_as_DoctorReply());
    case fb::Body::CacheRequest: return flat::unpack(*root.body_as_CacheRequest());
    case fb::Body::CacheReply: return flat::unpack(*root.body_as_CacheReply());
    case fb::Body::RecallRequest: return flat::unpack(*root.body_as_RecallRequest());
    case fb::Body::RecallReply: return flat::unpack(*root.body_as_RecallReply());
    case fb::Body::TuneRequest: return flat::unpack(*root.body_as_TuneRequest());
    case fb::Body::TuneReply: return flat::unpack(*root.body_as_TuneReply());
    case fb::Body::NONE: break;
  }
  return Unknown{};
}

}  // namespace

std::size_t Decoder::held_bytes() const {
  constexpr std::size_t bytes_of_bookkeeping = 200;
  return cache_.bytes + cache_.name_bytes +
         (cache_.texts.size() + cache_.listed) * bytes_of_bookkeeping;
}

Message Decoder::message(std::string_view payload) {
  const auto verified =
      flat::Verified::as<fb::Message>(payload, fb::MessageIdentifier(), "message");
  const auto& root = *flatbuffers::GetRoot<fb::Message>(payload.data());
  return {.id = root.id(), .body = read_body(root, cache_)};
}

}  // namespace kiln::proto
