#include "server/compile/header_store.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "proto/hash.hpp"
#include "proto/os/file.hpp"
#include "server/compile/fork.hpp"
#include "server/key/key.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t most_records = 256;
constexpr std::size_t most_names_remembered = 4096;

// A macro that the header was built without can be defined after it, if it never met that name.
bool has_macros_for(const PrecompiledHeader& header, const std::vector<std::string>& open_options) {
  if (header.open_options == open_options) return true;
  const auto can_be_set = [&](const std::string& name) {
    return std::ranges::binary_search(header.open_options, name) ||
           !std::ranges::binary_search(header.vocabulary, proto::fnv1a(name));
  };
  return !header.vocabulary.empty() && std::ranges::includes(open_options, header.open_options) &&
         std::ranges::all_of(open_options, can_be_set);
}

}  // namespace

Digest digest_lookups(const proto::SourceSet& sources, std::span<const std::string> paths) {
  Hasher hasher;
  for (const std::string& path : paths) {
    const proto::Resolution found = sources.resolve(path);
    add_entry(hasher, found.entry != nullptr ? found.path : "",
              found.entry != nullptr ? *found.entry : proto::SourceEntry{});
  }
  return hasher.finish();
}

bool reads_again_by_another_name(const PrecompiledHeader& header, const proto::SourceSet& sources,
                                 std::span<const std::string> paths) {
  const auto name_of = [&](const std::string& path) {
    if (path.starts_with('/')) return path;
    return proto::join_path(sources.resolve(proto::folder_of(path)).path,
                            proto::file_name_of(path));
  };
  std::map<const proto::SourceEntry*, std::set<std::string>> names;
  for (const std::string& path : header.lookups.sources) {
    const proto::SourceEntry* file = sources.resolve(path).entry;
    if (file != nullptr && file->contents) names[file].insert(name_of(path));
  }
  return std::ranges::any_of(paths, [&](const std::string& path) {
    const auto known = names.find(sources.resolve(path).entry);
    return known != names.end() &&
           (known->second.size() > 1 || !known->second.contains(name_of(path)));
  });
}

HeaderStore::Claim::~Claim() {
  const std::scoped_lock lock(store_.mutex_);
  store_.building_.erase(plan_.ticket);
  store_.built_.notify_all();
}

void HeaderStore::Claim::deliver(HeaderPtr header) {
  const std::scoped_lock lock(store_.mutex_);
  auto& headers = store_.headers_;
  store_.bytes_ += header->bytes;
  headers.emplace_front(plan_.name, std::move(header));
  // The newest stays even if it is over the limit alone, or it would be built over and over.
  while (headers.size() > 1 && (store_.bytes_ > store_.limit_ || headers.size() > most_records)) {
    store_.bytes_ -= headers.back().second->bytes;
    headers.pop_back();
  }
}

std::vector<HeaderStore::Choice> HeaderStore::note(std::vector<HeaderPlan> plans) {
  std::vector<Choice> choices;
  const std::scoped_lock lock(mutex_);
  if (asked_.size() >= most_names_remembered) asked_.clear();
  for (HeaderPlan& plan : plans) {
    const bool asked = asked_.contains(plan.ticket);
    const bool changing = !asked && asked_.contains(plan.lineage);
    choices.push_back({std::move(plan), asked, changing});
  }
  for (const Choice& choice : choices) asked_.insert({choice.plan.ticket, choice.plan.lineage});
  return choices;
}

HeaderStore::Lookup HeaderStore::find(std::span<const Choice> choices,
                                      const proto::SourceSet& sources, const std::stop_token& stop,
                                      proto::Deadline deadline) {
  std::unique_lock lock(mutex_);
  while (true) {
    Lookup lookup;
    const Choice* wanted = survey(choices, sources, lookup);
    if (wanted == nullptr) return lookup;
    const Digest& ticket = wanted->plan.ticket;
    if (!building_.contains(ticket)) {
      lookup.claim = std::make_shared<Claim>(*this, wanted->plan);
      lookup.asked_before = wanted->asked_before;
      building_.insert(ticket);
      return lookup;
    }
    if (built_.wait_until(lock, stop, deadline, [&] { return !building_.contains(ticket); }))
      continue;
    if (stop.stop_requested()) throw Cancelled();
    return lookup;
  }
}

// Puts the best usable header in `lookup`, and gives the choice that is worth building, if any.
// A prefix that keeps changing would be stale before its next use, so a steady one goes first.
const HeaderStore::Choice* HeaderStore::survey(std::span<const Choice> choices,
                                               const proto::SourceSet& sources, Lookup& lookup) {
  const Choice* steady = nullptr;
  const Choice* changing = nullptr;
  bool worthless = false;  // What is too small to keep has no shorter prefix that is not.
  for (const Choice& choice : choices) {
    HeaderPtr header = current(choice.plan, sources);
    if (header && header->file) {
      lookup.header = std::move(header);
      lookup.plan = &choice.plan;
      return steady;
    }
    worthless = worthless || (header && !header->failed);
    const Choice*& first = choice.changing ? changing : steady;
    if (!header && !worthless && first == nullptr) first = &choice;
  }
  return steady != nullptr ? steady : changing;
}

void HeaderStore::clear() {
  const std::scoped_lock lock(mutex_);
  headers_.clear();
  asked_.clear();
  bytes_ = 0;
}

void HeaderStore::retire(const HeaderPtr& header) {
  const std::scoped_lock lock(mutex_);
  for (auto& [name, kept] : headers_) {
    if (kept != header) continue;
    bytes_ -= header->bytes;
    auto record = std::make_shared<PrecompiledHeader>();
    record->lookups.sources = header->lookups.sources;
    record->found = header->found;
    record->open_options = header->open_options;
    kept = std::move(record);
  }
}

std::uint64_t HeaderStore::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

HeaderPtr HeaderStore::current(const HeaderPlan& plan, const proto::SourceSet& sources) {
  const std::vector<std::string> open_options = plan.open_options();
  const auto found = std::ranges::find_if(headers_, [&](const auto& entry) {
    return entry.first == plan.name && has_macros_for(*entry.second, open_options) &&
           digest_lookups(sources, entry.second->lookups.sources) == entry.second->found;
  });
  if (found == headers_.end()) return nullptr;
  headers_.splice(headers_.begin(), headers_, found);
  return found->second;
}

}  // namespace kiln::server
