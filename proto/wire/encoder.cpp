#include "proto/wire/encoder.hpp"

#include <algorithm>

#include "proto/limits.hpp"
#include "proto/schema/messages_generated.h"
#include "proto/wire/flat.hpp"
#include "proto/wire/frame.hpp"

namespace kiln::proto {
namespace {

using flat::write;

// A shorter list costs less to send again than to keep.
constexpr std::size_t fewest_kept_entries = 8;

// Whether most of what the other side holds are texts that this side has dropped, and so can never
// name again. Sending the rest anew then costs less than sending those did.
bool are_mostly_dead(Encoder::Slots& slots) {
  constexpr std::size_t bookkeeping = 200;
  constexpr std::size_t too_little_to_matter = 4096;
  const std::size_t weight = slots.bytes + (bookkeeping * slots.texts.size());
  if (weight < std::max(slots.next_look, too_little_to_matter)) return false;
  std::size_t live = 0;
  for (const auto& each : slots.texts) {
    if (const ContentsPtr text = each.lock()) live += text->text().size() + bookkeeping;
  }
  slots.next_look = 2 * weight;
  return live < weight / 2;
}

class Writer {
 public:
  Writer(flat::Builder& builder, Encoder::Slots& slots) : builder_(builder), slots_(slots) {}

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

  flat::Offset<fb::Hello> table(const Hello& hello) {
    const auto release = write(builder_, hello.release);
    return fb::CreateHello(builder_, hello.oldest_version, hello.newest_version, release);
  }

  flat::Offset<fb::Welcome> table(const Welcome& welcome) {
    const auto release = write(builder_, welcome.release);
    const auto libraries = write(builder_, welcome.libraries);
    return fb::CreateWelcome(builder_, welcome.version, release, libraries);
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
    std::uint32_t slot = 0;
    if (entry.contents) {
      const auto next = static_cast<std::uint32_t>(slots_.by_serial.size() + 1);
      const auto [known, is_new] = slots_.by_serial.try_emplace(entry.contents->serial(), next);
      if (is_new) {
        text = flat::write_bytes(builder_, entry.contents->text());
        slots_.texts.emplace_back(entry.contents);
        slots_.bytes += entry.contents->text().size();
      } else {
        slot = known->second;
      }
    }
    const auto name = builder_.CreateString(path);
    const auto link = write(builder_, entry.link);
    return fb::CreateSourceEntry(builder_, name, text, slot, link);
  }

  flat::Offset<fb::Sources> table(const SourceSet& sources) {
    const auto finish = [&](bool forget, auto entries, bool keep, std::uint32_t list_slot) {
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
      return fb::CreateSources(builder_, forget, entries, main, dirs, keep, list_slot, pre_includes,
                               folders, targets, places);
    };
    if (const auto kept = slots_.lists.find(sources.entries.serial());
        kept != slots_.lists.end() && !slots_.stale) {
      return finish(false, 0U, false, kept->second);
    }

    const bool keep = sources.entries.size() >= fewest_kept_entries;
    const bool forget = slots_.stale || are_mostly_dead(slots_) || would_overflow(sources) ||
                        (keep && slots_.listed + sources.entries.size() > limits::source_entries);
    if (forget) slots_ = {};
    if (keep) {
      slots_.lists.emplace(sources.entries.serial(), slots_.lists.size() + 1);
      slots_.listed += sources.entries.size();
    }
    const auto entries = flat::write_each(builder_, sources.entries.map(), [&](const auto& each) {
      return table(each.first, each.second);
    });
    return finish(forget, entries, keep, 0);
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

  flat::Offset<fb::CompileRequest> table(const CompileRequest& request) {
    const auto name = write(builder_, request.name);
    const auto sources = request.sources ? table(*request.sources) : 0;
    const auto kernels = write(builder_, request.kernels);
    const auto target = table(request.target);
    const auto defines = write(builder_, request.defines);
    const auto flags = write(builder_, request.flags);
    const auto carried = request.carried ? table(*request.carried) : 0;
    return fb::CreateCompileRequest(builder_, name, sources, kernels, target, defines, flags,
                                    request.warming, request.for_bundle, carried, request.prune,
                                    request.ahead, request.strict, request.dump,
                                    static_cast<std::uint8_t>(request.compiler), request.own_cccl);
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
    return fb::CreateCompileReply(
        builder_, static_cast<std::uint8_t>(reply.origin), artifact, variant, notes, folders,
        &block, &cluster, reply.launch.shared_bytes, entries, reply.fleeting, dump, toolkit);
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

  flat::Offset<fb::DevicePlan> table(const DevicePlan& plan) {
    const auto device = table(plan.device);
    const auto target = write(builder_, plan.target);
    const auto toolchain = write(builder_, plan.toolchain);
    const auto notes = write(builder_, plan.notes);
    const auto problem = write(builder_, plan.problem);
    return fb::CreateDevicePlan(builder_, device, target, toolchain, notes, problem);
  }

  flat::Offset<fb::ToolchainFacts> table(const ToolchainFacts& facts) {
    const auto name = write(builder_, facts.name);
    const auto folder = write(builder_, facts.folder);
    const auto nvcc = write(builder_, facts.nvcc);
    const auto host_compiler = write(builder_, facts.host_compiler);
    const auto nvcc_problem = write(builder_, facts.nvcc_problem);
    return fb::CreateToolchainFacts(builder_, name, folder, facts.oldest_capability,
                                    facts.newest_capability, facts.has_headers, facts.confined,
                                    nvcc, host_compiler, nvcc_problem);
  }

  flat::Offset<fb::DoctorReply> table(const DoctorReply& reply) {
    const auto client_devices = tables(reply.client_devices);
    const auto daemon_devices = tables(reply.daemon_devices);
    const auto reason = write(builder_, reply.no_device_reason);
    const auto toolchains = tables(reply.toolchains);
    const auto toolkit_problems = write(builder_, reply.toolkit_problems);
    const auto cache_folder = write(builder_, reply.cache_folder);
    const auto cache_problem = write(builder_, reply.cache_problem);
    return fb::CreateDoctorReply(builder_, reply.pid, client_devices, daemon_devices, reason,
                                 toolchains, toolkit_problems, cache_folder, reply.cache_bytes,
                                 reply.cache_limit, cache_problem, reply.no_compile,
                                 reply.bundle_entries);
  }

  flat::Offset<fb::CacheRequest> table(const CacheRequest& request) {
    return fb::CreateCacheRequest(builder_, static_cast<std::uint8_t>(request.action),
                                  request.most_bytes.value_or(-1),
                                  request.most_seconds.value_or(-1));
  }

  flat::Offset<fb::CacheEntry> table(const CacheEntry& entry) {
    const auto key = write(builder_, entry.key);
    const auto source = write(builder_, entry.source);
    const auto kernels = write(builder_, entry.kernels);
    const auto target = write(builder_, entry.target);
    const auto toolchain = write(builder_, entry.toolchain);
    return fb::CreateCacheEntry(builder_, key, source, kernels, target, toolchain, entry.bytes,
                                entry.last_used);
  }

  flat::Offset<fb::CacheReply> table(const CacheReply& reply) {
    return fb::CreateCacheReply(builder_, tables(reply.entries), reply.count, reply.removed,
                                reply.removed_bytes, reply.cache_bytes);
  }

  flat::Offset<fb::ListRequest> table(ListRequest /*unused*/) {
    return fb::CreateListRequest(builder_);
  }
  flat::Offset<fb::StatsRequest> table(StatsRequest /*unused*/) {
    return fb::CreateStatsRequest(builder_);
  }
  flat::Offset<fb::Ping> table(Ping /*unused*/) { return fb::CreatePing(builder_); }
  flat::Offset<fb::Stop> table(Stop /*unused*/) { return fb::CreateStop(builder_); }
  flat::Offset<fb::Pong> table(Pong pong) { return fb::CreatePong(builder_, pong.pid); }

  [[nodiscard]] bool would_overflow(const SourceSet& sources) const {
    std::size_t count = slots_.by_serial.size();
    std::size_t bytes = slots_.bytes;
    for (const auto& [path, entry] : sources.entries) {
      if (!entry.contents || slots_.by_serial.contains(entry.contents->serial())) continue;
      ++count;
      bytes += entry.contents->text().size();
    }
    return count > limits::source_entries || bytes > limits::source_bytes;
  }

  flat::Builder& builder_;
  Encoder::Slots& slots_;
};

}  // namespace

std::string Encoder::frame(const Message& message) try {
  const auto* reply = std::get_if<CompileReply>(&message.body);
  flat::Builder builder(1024 + (reply != nullptr ? reply->artifact->size() : 0));
  fb::FinishMessageBuffer(builder, Writer(builder, slots_).message(message));
  return make_frame({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
} catch (...) {
  // The frame may have taken slots that the other side will never hear of.
  slots_.stale = true;
  throw;
}

}  // namespace kiln::proto
