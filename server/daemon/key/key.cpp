#include "server/daemon/key/key.hpp"

#include <mutex>
#include <unordered_map>

#include "server/daemon/resolve/options.hpp"

namespace kiln::server {
namespace {

Digest hash_entries(const proto::SourceEntries& entries) {
  Hasher hasher;
  auto changed = entries.new_texts().begin();
  for (const auto& [path, entry] : entries.original()) {
    if (changed != entries.new_texts().end() && changed->first == path) {
      add_entry(hasher, path, {.contents = (changed++)->second, .link = entry.link});
    } else {
      add_entry(hasher, path, entry);
    }
  }
  return hasher.finish();
}

// A program that generates its source gives the same few texts again and again, each time in a new
// list with the same headers. Hashing those would be most of the daemon's work for such a hit.
Digest entries_digest(const proto::SourceEntries& entries) {
  if (entries.new_texts().empty()) return hash_entries(entries);
  constexpr std::size_t most_remembered = 4096;
  static std::mutex mutex;
  static std::unordered_map<Digest, Digest, DigestHash> remembered;

  Hasher hasher;
  hasher.add(entries.original().serial());
  for (const auto& [path, text] : entries.new_texts()) hasher.add(path).add(digest_of(*text));
  const Digest name = hasher.finish();
  std::unique_lock lock(mutex);
  if (const auto known = remembered.find(name); known != remembered.end()) return known->second;
  lock.unlock();
  const Digest digest = hash_entries(entries);
  lock.lock();
  if (remembered.size() >= most_remembered) remembered.clear();
  return remembered[name] = digest;
}

}  // namespace

Digest sources_digest(const proto::SourceSet& sources) {
  const Digest& entries = sources.entries.digest(entries_digest);
  Hasher hasher;
  hasher.add(sources.main).add(sources.include_dirs).add(entries);
  if (!sources.pre_includes.empty() || !sources.aliases.empty()) hasher.add(sources.pre_includes);
  for (const auto& [spelled, folder] : sources.aliases) hasher.add(spelled).add(folder);
  return hasher.finish();
}

// It covers the features that are off and not those that are on, so that it outlasts a new feature.
Digest request_digest(const JobSummary& job) {
  const Switches& switches = job.switches;
  Hasher hasher;
  hasher.add("version 2").add(job.target).add(job.without).add(job.options).add(job.host_options);
  hasher.add(job.kernels).add(job.sources).add(job.places).add(name_of(switches.compiler));
  for (const bool on : {switches.strict, switches.prune, switches.dump_only})
    hasher.add(on ? 1U : 0U);
  if (switches.own_cccl) hasher.add("own CCCL");
  if (switches.is_call) hasher.add("call");
  if (switches.emit != proto::Emit::code) hasher.add(name_of(switches.emit));
  if (switches.is_link) hasher.add(switches.lto ? "link with LTO" : "link");
  return hasher.finish();
}

Digest version_1_request_digest(const JobSummary& job) {
  std::vector<std::string> options = job.options;
  std::erase_if(options, [](const std::string& option) {  // Version 1 ignored these.
    return option.starts_with("--split-compile=") || option == "--Wconversion" ||
           option == reorder_warning;
  });
  if (!job.switches.prune) options.emplace_back("--no-prune");
  if (job.switches.strict) options.emplace_back("--strict");
  Hasher hasher;
  hasher.add(job.target).add(job.without).add(options).add(job.kernels).add(job.sources);
  if (!job.places.empty()) hasher.add(job.places);
  return hasher.finish();
}

Digest make_key(const Digest& request, const Digest& builder) {
  return Hasher().add(request).add(builder).finish();
}

void add_entry(Hasher& hasher, std::string_view path, const proto::SourceEntry& entry) {
  hasher.add(path).add(entry.link).add(entry.contents ? digest_of(*entry.contents) : Digest{});
}

}  // namespace kiln::server
