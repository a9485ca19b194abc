#include "server/daemon/store/bundle/bundles.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/archive/archive.hpp"
#include "proto/archive/records.hpp"
#include "server/daemon/key/decision_key.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/process/log.hpp"
#include "server/daemon/toolchain/choice.hpp"

namespace kiln::server {
namespace {

Digest digest_in(unsigned version, const JobSummary& summary) {
  return version == 1 ? version_1_request_digest(summary) : request_digest(summary);
}

bool is_known_to_version_1(const Switches& switches) {
  return switches.compiler != proto::Compiler::nvcc && !switches.is_call && !switches.is_link &&
         switches.emit == proto::Emit::code;
}

// With no library there are no sources to digest. The name and the manifest stand for them.
JobSummary named_summary(const LibraryName& name, JobSummary summary) {
  Hasher hasher;
  hasher.add(name.library).add(name.kernel).add(digest_of(*name.manifest));
  if (!name.linked.empty()) hasher.add(name.linked);
  summary.sources = hasher.finish();
  summary.places.clear();
  return summary;
}

// Why `entry` does not suit the asker even if it is for the same request; empty if it does.
std::string objection_to(const Entry& entry, const proto::TargetRequest& asked) {
  if (entry.processor != this_processor)
    return concat("the machine is ", this_processor, ", not ", printable(entry.processor));
  if (entry.summary.switches.is_call) return {};  // Its digest covers the build of NVRTC.
  const std::string& toolchain = entry.artifact->toolchain;
  if (!matches_pin(toolchain, asked.toolchain)) {
    return concat("the request pins NVRTC ", asked.toolchain, ", not ", toolchain);
  }
  const Format format = proto::Target::parse(entry.summary.target).format;
  if (asked.device &&
      !proto::driver_loads(*asked.device, proto::parse_cuda_version(toolchain), format)) {
    return concat("the driver, for CUDA ", proto::cuda_version_name(asked.device->driver_version),
                  ", cannot load its code from NVRTC ", toolchain);
  }
  return {};
}

}  // namespace

Bundles::Bundles(std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    const std::size_t before = entries_.size();
    proto::read_archive(proto::ArchiveKind::bundle, path, [&](const proto::Record& record) {
      if (record.kind == proto::record::entry) add(unpack_entry(record.bytes), path);
      if (record.kind == proto::record::decision)
        decisions_.emplace(decision_key(proto::decode_decision(record.bytes)), record.bytes);
    });
    log::info("Bundle ", path, ": ", entries_.size() - before, " entries");
    const auto added = entries_.begin() + static_cast<std::ptrdiff_t>(before);
    if (std::ranges::count(added, entries_.end(), 1, &Entry::version) == 0) continue;
    log::warn("The bundle ", path,
              " has code from Kiln 0.1, which rewrote sources for NVRTC. That code can "
              "differ from nvcc's. Build the bundle again, with a daemon that does not have it.");
  }
}

void Bundles::add(Entry added, const std::string& path) {
  Entry& entry = entries_.emplace_back(std::move(added));
  index_[digest_in(entry.version, entry.summary)].push_back(&entry);
  if (entry.summary.switches.is_call) return;
  const auto target = proto::Target::parse(entry.summary.target);
  if (std::ranges::find(targets_, target) == targets_.end()) targets_.push_back(target);
  if (!entry.served_as) return;

  LibraryName& name = *entry.served_as;
  const auto known = std::ranges::find_if(recipes_, [&](const NamedRecipe& each) {
    return each.name.kernel == name.kernel && each.name.library == name.library &&
           each.name.manifest->text() == name.manifest->text();
  });
  const LibraryName kernel{name.library, name.kernel, name.manifest};
  name.manifest =
      (known != recipes_.end() ? *known : recipes_.emplace_back(NamedRecipe::from(kernel, path)))
          .name.manifest;
  std::vector<const Entry*>& namesakes =
      index_[digest_in(entry.version, named_summary(name, entry.summary))];
  if (!namesakes.empty() && namesakes.front()->summary.sources != entry.summary.sources) {
    throw Error(ErrorCode::invalid_argument,
                concat("it holds ", name.library, ':', name.kernel, " for ", entry.summary.target,
                       " from other sources than an earlier entry does. Build the bundles from one "
                       "version of the library."));
  }
  namesakes.push_back(&entry);
}

const Entry* Bundles::find(const Resolved& resolved, const JobSummary& summary,
                           const proto::TargetRequest& asked) const {
  if (entries_.empty()) return nullptr;
  const bool by_name = resolved.name && !resolved.has_sources();
  const JobSummary wanted = by_name ? named_summary(*resolved.name, summary) : summary;
  for (const unsigned version : {2U, 1U}) {
    if (version == 1 && !is_known_to_version_1(wanted.switches)) break;
    const auto found = index_.find(digest_in(version, wanted));
    if (found == index_.end()) continue;
    const auto fit = std::ranges::find_if(
        found->second, [&](const Entry* entry) { return objection_to(*entry, asked).empty(); });
    if (fit != found->second.end()) return *fit;
  }
  return nullptr;
}

const Entry* Bundles::best_for(const proto::Device& device) const {
  const proto::TargetRequest asked{.device = device};
  for (const Choice& choice : choose_prebuilt(asked, targets_, std::nullopt)) {
    for (const Entry& entry : entries_) {
      if (!entry.summary.switches.is_call && entry.summary.target == choice.target.name() &&
          objection_to(entry, asked).empty())
        return &entry;
    }
  }
  return nullptr;
}

std::string Bundles::describe_nearest(std::string_view source,
                                      std::span<const JobSummary> summaries,
                                      const proto::TargetRequest& asked) const {
  const Entry* nearest = nullptr;
  std::vector<std::string> fewest;
  std::vector<std::string> sources;
  for (const Entry& entry : entries_) {
    if (entry.artifact->failed || entry.summary.switches.is_call) continue;
    if (sources.emplace_back(file_name_of(entry.summary.main)) != source) continue;
    for (const JobSummary& summary : summaries) {
      std::vector<std::string> clauses = differences(summary, entry.summary);
      if (std::string objection = objection_to(entry, asked); !objection.empty())
        clauses.push_back(std::move(objection));
      if (nearest != nullptr && clauses.size() >= fewest.size()) continue;
      nearest = &entry;
      fewest = std::move(clauses);
    }
  }

  if (nearest == nullptr) {
    std::ranges::sort(sources);
    sources.erase(std::ranges::unique(sources).begin(), sources.end());
    return concat("No bundle has an entry for ", source, ".", did_you_mean(source, sources));
  }
  if (fewest.empty()) fewest.emplace_back("it is asked for from another library");
  return concat("The nearest entry is ", source, " for ", nearest->summary.target,
                ", but in this request ", show_differences(fewest), ".");
}

}  // namespace kiln::server
