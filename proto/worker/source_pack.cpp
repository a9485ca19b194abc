#include "proto/worker/source_pack.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace kiln::proto {
namespace {

// The sizes in an order that stand for no text in the pack.
constexpr std::int64_t no_file = -1;
constexpr std::int64_t main_file = -2;

}  // namespace

Descriptor pack_headers(const SourceSet& sources) {
  const SourceEntry* main = sources.resolve(sources.main).entry;
  Descriptor file(::memfd_create("kiln-sources", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  bool is_written = static_cast<bool>(file);
  for (const auto& [path, entry] : sources.entries) {
    if (!entry.contents || &entry == main) continue;
    const std::string& text = entry.contents->text();
    is_written = is_written && ::write(file.get(), text.data(), text.size()) == std::ssize(text);
  }
  // One more byte, since an empty file cannot be mapped.
  if (!is_written || ::write(file.get(), "", 1) != 1 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) !=
          0)
    throw system_error("Cannot hand the sources to a worker");
  return file;
}

void list_sources(const SourceSet& sources, orders::OrderT& order) {
  const SourceEntry* main = sources.resolve(sources.main).entry;
  order.main = sources.main;
  order.source = main->contents->text();
  for (const auto& [path, entry] : sources.entries) {
    order.paths.push_back(path);
    order.links.push_back(entry.link);
    order.sizes.push_back(entry.contents ? std::ssize(entry.contents->text()) : no_file);
    if (&entry == main) order.sizes.back() = main_file;
  }
}

void SourcePack::load(const orders::OrderT& order, int headers) {
  unmap();
  std::size_t total = 1;
  for (const std::int64_t size : order.sizes)
    total += size > 0 ? static_cast<std::size_t>(size) : 0;
  const void* bytes = ::mmap(nullptr, total, PROT_READ, MAP_PRIVATE, headers, 0);
  if (bytes == MAP_FAILED) throw system_error("Cannot read the sources");
  bytes_ = {static_cast<const char*>(bytes), total};

  const auto empty = std::make_shared<const Contents>("");
  SourceEntries::Map entries;
  for (std::size_t i = 0, offset = 0; i < order.paths.size(); ++i) {
    const std::string& path = order.paths[i];
    const std::int64_t size = order.sizes.at(i);
    entries.emplace_hint(
        entries.end(), path,
        SourceEntry{.contents = size != no_file ? empty : nullptr, .link = order.links.at(i)});
    if (size == main_file) {
      main_ = path;
      texts_.emplace_hint(texts_.end(), path, order.source);
    } else if (size != no_file) {
      texts_.emplace_hint(texts_.end(), path, bytes_.substr(offset, size));
      offset += static_cast<std::size_t>(size);
    }
  }
  names_.entries = SourceEntries(std::move(entries));
}

SourcePack::~SourcePack() {
  unmap();
}

void SourcePack::unmap() {
  texts_.clear();
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  bytes_ = {};
}

std::optional<SourcePack::File> SourcePack::find(std::string_view path) const {
  Resolution found = names_.resolve(path);
  if (found.entry == nullptr) return std::nullopt;
  const auto text = texts_.find(found.path);
  return File{std::move(found.path),
              text != texts_.end() ? std::optional(text->second) : std::nullopt};
}

}  // namespace kiln::proto
