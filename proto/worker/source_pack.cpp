#include "proto/worker/source_pack.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "proto/worker/channel.hpp"

namespace kiln::proto {

Descriptor pack_headers(const SourceSet& sources) {
  const Resolution main = sources.resolve(sources.main);
  // A link must have something to lead to.
  const bool lists_main = std::ranges::any_of(
      sources.entries, [&](const auto& entry) { return entry.second.link == main.path; });
  orders::ListingT listing;
  std::vector<std::string_view> texts;
  for (const auto& [path, entry] : sources.entries) {
    if (path == main.path && !lists_main) continue;
    if (entry.contents)
      texts.emplace_back(path == main.path ? "" : std::string_view(entry.contents->text()));
    listing.paths.push_back(path);
    listing.links.push_back(entry.link);
    listing.sizes.push_back(entry.contents ? std::ssize(texts.back()) : -1);
  }

  const std::string head = pack(listing);
  const std::size_t head_size = head.size();
  texts.insert(texts.begin(),
               {{reinterpret_cast<const char*>(&head_size), sizeof head_size}, head});
  Descriptor file(::memfd_create("kiln-sources", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const auto is_written = [&](std::string_view text) {
    return ::write(file.get(), text.data(), text.size()) == std::ssize(text);
  };
  if (!file || !std::ranges::all_of(texts, is_written) ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) !=
          0)
    throw system_error("Cannot hand the sources to a worker");
  return file;
}

void add_main_file(const SourceSet& sources, orders::OrderT& order) {
  Resolution main = sources.resolve(sources.main);
  order.main = sources.main;
  order.main_file = std::move(main.path);
  order.source = main.entry->contents->text();
}

void SourcePack::load(const orders::OrderT& order, int headers) {
  unmap();
  struct stat status{};
  ::fstat(headers, &status);
  const auto size = static_cast<std::size_t>(status.st_size);
  const void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, headers, 0);
  if (bytes == MAP_FAILED) throw system_error("Cannot read the sources");
  bytes_ = {static_cast<const char*>(bytes), size};
  main_ = order.main_file;
  main_text_ = order.source;
  if (order.pack.empty() || order.pack != listed_) read_listing();
  listed_ = order.pack;
}

void SourcePack::read_listing() {
  std::size_t head_size = 0;
  std::memcpy(&head_size, bytes_.data(), sizeof head_size);
  auto listing = unpack<orders::ListingT>(std::string(bytes_.substr(sizeof head_size, head_size)));

  const auto empty = std::make_shared<const Contents>("");
  SourceEntries::Map entries;
  places_.clear();
  for (std::size_t i = 0, offset = sizeof head_size + head_size; i < listing.paths.size(); ++i) {
    const bool is_file = listing.sizes.at(i) >= 0;
    if (is_file) {
      const auto size = static_cast<std::size_t>(listing.sizes[i]);
      places_.emplace_hint(places_.end(), listing.paths[i], std::pair(offset, size));
      offset += size;
    }
    entries.emplace_hint(
        entries.end(), std::move(listing.paths[i]),
        SourceEntry{.contents = is_file ? empty : nullptr, .link = std::move(listing.links.at(i))});
  }
  names_.entries = SourceEntries(std::move(entries));
}

SourcePack::~SourcePack() {
  unmap();
}

void SourcePack::unmap() {
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  bytes_ = {};
}

// A look-up that fails at its last name gives the path that it lacks.
std::optional<SourcePack::File> SourcePack::find(std::string_view path) const {
  Resolution found = names_.resolve(path);
  if (found.path == main_) return File{main_, main_text_};
  if (found.entry == nullptr) return std::nullopt;
  const auto place = places_.find(found.path);
  if (place == places_.end()) return File{std::move(found.path), std::nullopt};
  return File{std::move(found.path), bytes_.substr(place->second.first, place->second.second)};
}

SourceEntries SourcePack::entries_with(const std::set<std::string>& files) const {
  SourceEntries::Map entries;
  for (const auto& entry : names_.entries) {
    if (!entry.second.contents) entries.insert(entry);
  }
  for (const std::string& path : files)
    entries[path].contents = std::make_shared<const Contents>(text_of(path));
  entries[main_].contents = std::make_shared<const Contents>(std::string(main_text_));
  return SourceEntries(std::move(entries));
}

}  // namespace kiln::proto
