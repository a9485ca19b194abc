#include "server/compile/header_store.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "proto/os/file.hpp"
#include "server/compile/fork.hpp"
#include "server/key/key.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t most_records = 256;
constexpr std::size_t most_names_remembered = 4096;

// What a prefix will read is known only once it is built. Until then, every file but the main one
// stands in for that.
Digest ticket_for(const Digest& name, const proto::SourceSet& sources) {
  Hasher hasher;
  hasher.add(name);
  for (const auto& [path, entry] : sources.entries) {
    if (path != sources.main) add_entry(hasher, path, entry);
  }
  return hasher.finish();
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
    return proto::join_path(sources.resolve(proto::folder_of(path)).path,
                            proto::file_name_of(path));
  };
  std::map<const proto::SourceEntry*, std::set<std::string>> names;
  for (const std::string& path : header.lookups) {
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
  store_.building_.erase(ticket_);
  store_.built_.notify_all();
}

void HeaderStore::Claim::deliver(HeaderPtr header) {
  const std::scoped_lock lock(store_.mutex_);
  auto& headers = store_.headers_;
  store_.bytes_ += header->bytes;
  headers.emplace_front(name_, std::move(header));
  // The newest stays even if it is over the limit alone, or it would be built over and over.
  while (headers.size() > 1 && (store_.bytes_ > store_.limit_ || headers.size() > most_records)) {
    store_.bytes_ -= headers.back().second->bytes;
    headers.pop_back();
  }
}

HeaderStore::Lookup HeaderStore::find(std::span<const Digest> names,
                                      const proto::SourceSet& sources,
                                      const std::stop_token& stop) {
  const Digest ticket = ticket_for(names.front(), sources);
  std::unique_lock lock(mutex_);
  if (!built_.wait(lock, stop, [&] { return !building_.contains(ticket); })) throw Cancelled();

  Lookup lookup;
  if (asked_.size() == most_names_remembered) asked_.clear();
  lookup.asked_before = !asked_.insert(ticket).second;
  if (!current(names.front(), sources)) {
    building_.insert(ticket);
    lookup.claim = std::make_shared<Claim>(*this, names.front(), ticket);
  }
  for (const Digest& name : names) {
    if (HeaderPtr header = current(name, sources); header && header->file) {
      lookup.header = std::move(header);
      break;
    }
  }
  return lookup;
}

void HeaderStore::retire(const HeaderPtr& header) {
  const std::scoped_lock lock(mutex_);
  for (auto& [name, kept] : headers_) {
    if (kept != header) continue;
    bytes_ -= header->bytes;
    kept = std::make_shared<const PrecompiledHeader>(PrecompiledHeader{
        .file = {}, .bytes = 0, .log = {}, .lookups = header->lookups, .found = header->found});
  }
}

std::uint64_t HeaderStore::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

HeaderPtr HeaderStore::current(const Digest& name, const proto::SourceSet& sources) {
  const auto found = std::ranges::find_if(headers_, [&](const auto& entry) {
    return entry.first == name &&
           digest_lookups(sources, entry.second->lookups) == entry.second->found;
  });
  if (found == headers_.end()) return nullptr;
  headers_.splice(headers_.begin(), headers_, found);
  return found->second;
}

}  // namespace kiln::server
