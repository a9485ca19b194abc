#include "proto/wire/encoder.hpp"

#include <algorithm>
#include <concepts>

#include "proto/values/limits.hpp"
#include "proto/wire/flat.hpp"
#include "proto/wire/frame.hpp"
#include "proto/wire/messages_generated.h"

namespace kiln::proto {
namespace {

using flat::write;

// A shorter list is most often made for one request, so it is kept only when it comes again.
constexpr std::size_t min_kept_entries = 8;
constexpr std::size_t max_lists_with_short_ones = 1024;
constexpr std::size_t max_used_once = 1024;

// Whether most of what the other side holds are texts that this side has dropped, and so can never
// name again. Sending the rest anew then costs less than sending those did.
bool are_mostly_dead(Encoder::SourceCache& cache) {
  constexpr std::size_t bookkeeping = 200;
  constexpr std::size_t too_little_to_matter = 4096;
  const std::size_t weight = cache.bytes + (bookkeeping * cache.texts.size());
  if (weight < std::max(cache.next_look, too_little_to_matter)) return false;
  std::size_t live = 0;
  for (const auto& each : cache.texts) {
    if (const ContentsPtr text = each.lock()) live += text->text().size() + bookkeeping;
  }
  cache.next_look = 2 * weight;
  return live < weight / 2;
}

// About how much a large message needs. A builder that has to grow copies all that it holds.
std::size_t bulk_of(const Body& body, const Encoder::SourceCache& cache) {
  if (const auto* reply = std::get_if<CompileReply>(&body)) return reply->artifact->size();
  if (const auto* reply = std::get_if<RecallReply>(&body)) return reply->receipt.size();
  const auto* request = std::get_if<CompileRequest>(&body);
  if (request == nullptr || !request->sources) return 0;
  const SourceEntries& list = request->sources->entries.original();
  if (cache.lists.contains(list.serial())) return 0;
  return list.text_bytes() + list.list_bytes() +
         (request->remember ? request->remember->receipt.size() : 0);
}

class Writer {
 public:
  Writer(flat::Builder& builder, Encoder::SourceCache& cache, bool sends_new_texts)
      : builder_(builder), cache_(cache), sends_new_texts_(sends_new_texts) {}

  flat::Offset<fb::Message> message(const Message& message) {
    const auto wrap = [&]<class Table>(flat::Offset<Table> table) {
      return fb::CreateMessage(builder_, message.id, fb::BodyTraits<Table>::enum_value,
                               table.Union());
    };
    return std::visit([&](const auto& body) { return wrap(table(body)); }, message.body);
  }

 private:
  template <class Item>
  auto tables(const std::vector<Item>& items) {
    return flat::write_each(builder_, items,
                            [this](const Item& item) { return this->table(item); });
  }

  static flat::Offset<void> table(const Unknown& /*unused*/) { return 0; }

  template <std::derived_from<flatbuffers::NativeTable> Object>
  flat::Offset<typename Object::TableType> table(const Object& object) {
    return Object::TableType::Pack(builder_, &object);
  }

  flat::Offset<fb::Failure> table(const Failure& failure) { return write(builder_, failure); }

  flat::Offset<fb::Device> table(const Device& device) {
    const auto name = write(builder_, device.name);
    return fb::CreateDevice(builder_, device.capability, device.driver_version, name);
  }

  flat::Offset<fb::TargetRequest> table(const TargetRequest& request) {
    const auto target = write(builder_, request.target);
    const auto device = request.device ? table(*request.device) : 0;
    const auto without = write(builder_, request.without);
    const auto toolchain = write(builder_, request.toolchain);
    const auto visible =
        request.visible_devices ? builder_.CreateString(*request.visible_devices) : 0;
    const auto order = write(builder_, request.device_order);
    return fb::CreateTargetRequest(builder_, target, device, without, toolchain, visible, order);
  }

  flat::Offset<fb::SourceEntry> table(const std::string& path, const SourceEntry& entry) {
    flat::Offset<flat::Bytes> text = 0;
    std::uint32_t text_id = 0;
    if (entry.contents) {
      const auto next = static_cast<std::uint32_t>(cache_.by_serial.size() + 1);
      const auto [known, is_new] = cache_.by_serial.try_emplace(entry.contents->serial(), next);
      if (is_new) {
        text = flat::write_bytes(builder_, entry.contents->text());
        cache_.texts.emplace_back(entry.contents);
        cache_.bytes += entry.contents->text().size();
      } else {
        text_id = known->second;
      }
    }
    const auto name = builder_.CreateString(path);
    const auto link = write(builder_, entry.link);
    const Contents::Form form = text.IsNull() ? Contents::Form::plain : entry.contents->form();
    return fb::CreateSourceEntry(builder_, name, text, text_id, link,
                                 form == Contents::Form::verbatim, false,
                                 form == Contents::Form::object);
  }

  // Most new texts are generated for one request. Keeping those would crowd out the headers.
  flat::Offset<fb::SourceEntry> new_text(const std::string& path, const ContentsPtr& contents) {
    const bool has_room = cache_.by_serial.size() < limits::source_entries &&
                          cache_.bytes + contents->text().size() <= limits::source_bytes;
    if (cache_.by_serial.contains(contents->serial()) ||
        (has_room && comes_again(contents->serial())))
      return table(path, {.contents = contents, .link = {}});
    const auto text = flat::write_bytes(builder_, contents->text());
    const auto name = builder_.CreateString(path);
    return fb::CreateSourceEntry(builder_, name, text, 0, 0,
                                 contents->form() == Contents::Form::verbatim, true,
                                 contents->form() == Contents::Form::object);
  }

  flat::Offset<fb::Sources> table(const SourceSet& sources) {
    const bool in_parts = sends_new_texts_ && !sources.entries.new_texts().empty() &&
                          sources.entries.size() >= min_kept_entries;
    const SourceEntries& list = in_parts ? sources.entries.original() : sources.entries;
    const bool forget = must_forget(list, in_parts);
    if (forget) cache_ = {};

    const auto kept = cache_.lists.find(list.serial());
    const std::uint32_t list_id = kept != cache_.lists.end() ? kept->second : 0;
    const bool keep = list_id == 0 && is_worth_keeping(list);
    if (keep) {
      cache_.lists.emplace(list.serial(), cache_.lists.size() + 1);
      cache_.listed += list.size();
    }
    const auto write_entry = [&](const auto& each) { return table(each.first, each.second); };
    const auto write_text = [&](const auto& each) { return new_text(each.first, each.second); };
    const auto entries = list_id == 0 ? flat::write_each(builder_, list.map(), write_entry) : 0;
    const auto new_texts =
        in_parts ? flat::write_each(builder_, sources.entries.new_texts(), write_text) : 0;
    const auto main = write(builder_, sources.main);
    const auto dirs = write(builder_, sources.include_dirs);
    const auto pre_includes = write(builder_, sources.pre_includes);
    const auto folders = flat::write_each(builder_, sources.aliases, [&](const auto& alias) {
      return builder_.CreateString(alias.first);
    });
    const auto targets = flat::write_each(builder_, sources.aliases, [&](const auto& alias) {
      return builder_.CreateString(alias.second);
    });
    const auto places = write(builder_, sources.places);
    return fb::CreateSources(builder_, forget, entries, main, dirs, keep, list_id, pre_includes,
                             folders, targets, places, new_texts);
  }

  flat::Offset<fb::CarriedKernel> table(const CarriedKernel& carried) {
    const auto library = write(builder_, carried.library);
    const auto kernel = write(builder_, carried.kernel);
    const auto manifest = write(builder_, carried.manifest);
    const auto files = flat::write_each(builder_, carried.sources, [&](const auto& each) {
      return builder_.CreateString(each.first);
    });
    const auto sources = flat::write_each(builder_, carried.sources,
                                          [&](const auto& each) { return table(each.second); });
    const auto left_out = carried.left_out.empty() ? 0 : builder_.CreateVector(carried.left_out);
    return fb::CreateCarriedKernel(builder_, library, kernel, manifest, files, sources, left_out);
  }

  flat::Offset<fb::LinkInput> table(const LinkInput& input) {
    return fb::CreateLinkInput(builder_, table(input.sources), input.own_cccl);
  }

  flat::Offset<fb::InputReport> table(const InputReport& input) {
    const auto log = write(builder_, input.built.log);
    const auto notes = write(builder_, input.built.notes);
    const auto missing = write(builder_, input.built.missing);
    const auto failure = input.built.failure ? table(*input.built.failure) : 0;
    const auto compiler = write(builder_, input.built.compiler);
    const auto folders = write(builder_, input.tree_folders);
    return fb::CreateInputReport(builder_, log, notes, missing, failure, compiler, folders);
  }

  flat::Offset<fb::CompileRequest> table(const CompileRequest& request) {
    const auto name = write(builder_, request.name);
    const auto sources = request.sources ? table(*request.sources) : 0;
    const auto kernels = write(builder_, request.kernels);
    const auto target = table(request.target);
    const auto defines = write(builder_, request.defines);
    const auto flags = write(builder_, request.flags);
    const auto carried = request.carried ? table(*request.carried) : 0;
    const auto call = request.call ? table(*request.call) : 0;
    const auto remember = request.remember ? table(*request.remember) : 0;
    const auto link = tables(request.link);
    return fb::CreateCompileRequest(
        builder_, name, sources, kernels, target, defines, flags, request.warming,
        request.for_bundle, carried, request.prune, request.prefetch, request.strict, request.dump,
        static_cast<std::uint8_t>(request.compiler), request.own_cccl, request.unrecorded, call,
        remember, request.recalled, link, request.lto, static_cast<std::uint8_t>(request.emit),
        request.mends_failure);
  }

  flat::Offset<fb::CompileReply> table(const CompileReply& reply) {
    builder_.ForceVectorAlignment(reply.artifact->size(), 1, alignof(std::uint64_t));
    const auto artifact = flat::write_bytes(builder_, *reply.artifact);
    const auto variant = write(builder_, reply.variant);
    const auto notes = write(builder_, reply.notes);
    const auto folders = write(builder_, reply.tree_folders);
    const auto entries = write(builder_, reply.bundle_entries);
    const auto dump = write(builder_, reply.dump);
    const fb::Dim3 block = write(reply.launch.block);
    const fb::Dim3 cluster = write(reply.launch.cluster);
    const auto toolkit =
        reply.toolkit_folders.empty() ? 0 : builder_.CreateVector(reply.toolkit_folders);
    const auto inputs = tables(reply.inputs);
    return fb::CreateCompileReply(builder_, static_cast<std::uint8_t>(reply.origin), artifact,
                                  variant, notes, folders, &block, &cluster,
                                  reply.launch.shared_bytes, entries, reply.uncacheable, dump,
                                  toolkit, reply.compile_time.count(), inputs);
  }

  flat::Offset<fb::NamedList> table(const std::string& name,
                                    const std::vector<std::string>& items) {
    const auto written_name = write(builder_, name);
    const auto written_items = write(builder_, items);
    return fb::CreateNamedList(builder_, written_name, written_items);
  }

  flat::Offset<fb::ListReply> table(const Listing& listing) {
    const auto kernels = flat::write_each(builder_, listing.kernels, [&](const auto& kernel) {
      const auto name = write(builder_, kernel.name);
      const auto library = write(builder_, kernel.library);
      const auto description = write(builder_, kernel.description);
      const auto variants = write(builder_, kernel.variants);
      const auto requirements = flat::write_each(builder_, kernel.requirements,
                                                 [&](const auto& each) { return table("", each); });
      const auto parameters = flat::write_each(builder_, kernel.parameters, [&](const auto& each) {
        return table(each.first, each.second);
      });
      return fb::CreateLibraryKernel(builder_, name, library, description, variants, requirements,
                                     parameters);
    });
    const auto problems = write(builder_, listing.problems);
    return fb::CreateListReply(builder_, kernels, problems);
  }

  flat::Offset<fb::FeaturesRequest> table(const FeaturesRequest& request) {
    return fb::CreateFeaturesRequest(builder_, table(request.target));
  }

  flat::Offset<fb::FeaturesReply> table(const TargetFeatures& reply) {
    const auto target = write(builder_, reply.target);
    const auto features = flat::write_each(builder_, reply.features, [&](const auto& feature) {
      return fb::CreateFeatureState(builder_, write(builder_, feature.first), feature.second);
    });
    return fb::CreateFeaturesReply(builder_, target, features);
  }

  flat::Offset<fb::Latencies> table(const Latencies& latencies) {
    if (latencies.counts.empty()) return 0;
    const auto bounds = builder_.CreateVector(latencies.bounds);
    const auto counts = builder_.CreateVector(latencies.counts);
    return fb::CreateLatencies(builder_, bounds, counts, latencies.total_seconds);
  }

  flat::Offset<fb::StatsReply> table(const Stats& stats) {
    const auto served = stats.served.empty() ? 0 : builder_.CreateVector(stats.served);
    const auto hits = table(stats.hit_latencies);
    const auto compiles = table(stats.compile_latencies);
    const auto shared = write(builder_, stats.shared_cache);
    return fb::CreateStatsReply(
        builder_, stats.pid, stats.jobs, stats.compiles, stats.warm_compiles, stats.hits,
        stats.errors, stats.cache_bytes, stats.memory_cache_bytes, stats.header_cache_bytes,
        stats.connections, stats.queued, stats.request_bytes, stats.worker_restarts, served, hits,
        compiles, stats.seconds_saved, shared, stats.shared_errors, stats.shared_rejections);
  }

  flat::Offset<fb::DoctorRequest> table(const DoctorRequest& request) {
    const auto devices = tables(request.devices);
    const auto visible =
        request.visible_devices ? builder_.CreateString(*request.visible_devices) : 0;
    const auto order = write(builder_, request.device_order);
    return fb::CreateDoctorRequest(builder_, devices, visible, order);
  }

  bool must_forget(const SourceEntries& list, bool has_new_texts) {
    if (cache_.stale) return true;
    if (cache_.lists.contains(list.serial())) return has_new_texts && are_mostly_dead(cache_);
    return are_mostly_dead(cache_) || would_overflow(list);
  }

  bool comes_again(std::uint64_t serial) {
    if (cache_.used_once.size() == max_used_once) cache_.used_once.clear();
    return !cache_.used_once.insert(serial).second;
  }

  // The daemon checks and hashes a list each time that it is sent.
  bool is_worth_keeping(const SourceEntries& list) {
    if (list.size() >= min_kept_entries) return true;
    return !list.empty() && cache_.lists.size() < max_lists_with_short_ones &&
           cache_.listed + list.size() <= limits::source_entries && comes_again(list.serial());
  }

  [[nodiscard]] bool would_overflow(const SourceEntries& list) const {
    if (list.size() >= min_kept_entries && cache_.listed + list.size() > limits::source_entries)
      return true;
    std::size_t count = cache_.by_serial.size();
    std::size_t bytes = cache_.bytes;
    for (const auto& [path, entry] : list) {
      if (!entry.contents || cache_.by_serial.contains(entry.contents->serial())) continue;
      ++count;
      bytes += entry.contents->text().size();
    }
    return count > limits::source_entries || bytes > limits::source_bytes;
  }

  flat::Builder& builder_;
  Encoder::SourceCache& cache_;
  bool sends_new_texts_;
};

}  // namespace

std::string Encoder::frame(const Message& message) try {
  flat::Builder builder(1024 + bulk_of(message.body, cache_));
  fb::FinishMessageBuffer(builder, Writer(builder, cache_, sends_new_texts_).message(message));
  return make_frame({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
} catch (...) {
  // The frame may have taken ids that the other side will never hear of.
  cache_.stale = true;
  throw;
}

}  // namespace kiln::proto
