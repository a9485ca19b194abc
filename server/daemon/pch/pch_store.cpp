#include "server/daemon/pch/pch_store.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/workers/worker.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t max_records = 256;
constexpr std::size_t max_names_remembered = 4096;

// A macro that the PCH was built without can be defined after it, if it never met that name.
bool has_macros_for(const Pch& pch, const std::vector<std::string>& open_options) {
  if (pch.open_options == open_options) return true;
  const auto can_be_set = [&](const std::string& name) {
    return std::ranges::binary_search(pch.open_options, name) ||
           !std::ranges::binary_search(pch.identifiers, fnv1a(name));
  };
  return !pch.identifiers.empty() && std::ranges::includes(open_options, pch.open_options) &&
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

bool reads_again_by_another_name(const Pch& pch, const proto::SourceSet& sources,
                                 std::span<const std::string> paths) {
  const auto name_of = [&](const std::string& path) {
    if (path.starts_with('/')) return path;
    return join_path(sources.resolve(folder_of(path)).path, file_name_of(path));
  };
  std::map<const proto::SourceEntry*, std::set<std::string>> names;
  for (const std::string& path : pch.lookups.sources) {
    const proto::SourceEntry* file = sources.resolve(path).entry;
    if (file != nullptr && file->contents) names[file].insert(name_of(path));
  }
  return std::ranges::any_of(paths, [&](const std::string& path) {
    const auto known = names.find(sources.resolve(path).entry);
    return known != names.end() &&
           (known->second.size() > 1 || !known->second.contains(name_of(path)));
  });
}

PchStore::Claim::~Claim() {
  const std::scoped_lock lock(store_.mutex_);
  store_.building_.erase(plan_.build_key);
  store_.built_.notify_all();
}

void PchStore::Claim::deliver(PchPtr pch) {
  const std::scoped_lock lock(store_.mutex_);
  auto& kept = store_.kept_;
  store_.bytes_ += pch->bytes;
  kept.emplace_front(plan_.name, std::move(pch));
  // The newest stays even if it is over the limit alone, or it would be built over and over.
  while (kept.size() > 1 && (store_.bytes_ > store_.limit_ || kept.size() > max_records)) {
    store_.bytes_ -= kept.back().second->bytes;
    kept.pop_back();
  }
}

std::vector<PchStore::Choice> PchStore::note(std::vector<PchPlan> plans) {
  std::vector<Choice> choices;
  const std::scoped_lock lock(mutex_);
  if (asked_.size() >= max_names_remembered) asked_.clear();
  for (PchPlan& plan : plans) {
    const bool asked = asked_.contains(plan.build_key);
    const bool changing = !asked && asked_.contains(plan.includes_key);
    choices.push_back({std::move(plan), asked, changing});
  }
  for (const Choice& choice : choices)
    asked_.insert({choice.plan.build_key, choice.plan.includes_key});
  return choices;
}

PchStore::Lookup PchStore::find(std::span<const Choice> choices, const proto::SourceSet& sources,
                                const std::stop_token& stop, Deadline deadline) {
  std::unique_lock lock(mutex_);
  while (true) {
    Lookup lookup;
    const Choice* wanted = survey(choices, sources, lookup);
    if (wanted == nullptr) return lookup;
    const Digest& build_key = wanted->plan.build_key;
    if (!building_.contains(build_key)) {
      lookup.claim = std::make_shared<Claim>(*this, wanted->plan);
      lookup.asked_before = wanted->asked_before;
      building_.insert(build_key);
      return lookup;
    }
    if (built_.wait_until(lock, stop, deadline, [&] { return !building_.contains(build_key); }))
      continue;
    if (stop.stop_requested()) throw Cancelled();
    return lookup;
  }
}

// Puts the best usable PCH in `lookup`, and gives the choice that is worth building, if any.
// A prefix that keeps changing would be stale before its next use, so a steady one goes first.
const PchStore::Choice* PchStore::survey(std::span<const Choice> choices,
                                         const proto::SourceSet& sources, Lookup& lookup) {
  const Choice* steady = nullptr;
  const Choice* changing = nullptr;
  bool worthless = false;  // What is too small to keep has no shorter prefix that is not.
  for (const Choice& choice : choices) {
    PchPtr pch = current(choice.plan, sources);
    if (pch && pch->file) {
      lookup.pch = std::move(pch);
      lookup.plan = &choice.plan;
      return steady;
    }
    worthless = worthless || (pch && !pch->failed);
    const Choice*& first = choice.changing ? changing : steady;
    if (!pch && !worthless && first == nullptr) first = &choice;
  }
  return steady != nullptr ? steady : changing;
}

void PchStore::clear() {
  const std::scoped_lock lock(mutex_);
  kept_.clear();
  asked_.clear();
  bytes_ = 0;
}

void PchStore::retire(const PchPtr& pch) {
  const std::scoped_lock lock(mutex_);
  for (auto& [name, kept] : kept_) {
    if (kept != pch) continue;
    bytes_ -= pch->bytes;
    auto record = std::make_shared<Pch>();
    record->lookups.sources = pch->lookups.sources;
    record->found = pch->found;
    record->open_options = pch->open_options;
    kept = std::move(record);
  }
}

std::uint64_t PchStore::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

PchPtr PchStore::current(const PchPlan& plan, const proto::SourceSet& sources) {
  const std::vector<std::string> open_options = plan.open_options();
  const auto found = std::ranges::find_if(kept_, [&](const auto& entry) {
    return entry.first == plan.name && has_macros_for(*entry.second, open_options) &&
           digest_lookups(sources, entry.second->lookups.sources) == entry.second->found;
  });
  if (found == kept_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, found);
  return found->second;
}

}  // namespace kiln::server
