#include "proto/worker/source_pack.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace kiln::proto {

Descriptor pack_sources(const SourceEntries& entries, orders::OrderT& order) {
  Descriptor file(::memfd_create("kiln-sources", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  bool is_written = static_cast<bool>(file);
  for (const auto& [path, entry] : entries) {
    order.paths.push_back(path);
    order.links.push_back(entry.link);
    order.sizes.push_back(entry.contents ? std::ssize(entry.contents->text()) : -1);
    if (!entry.contents) continue;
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

SourcePack::SourcePack(const orders::OrderT& order, int file) {
  std::size_t total = 1;
  for (const std::int64_t size : order.sizes)
    total += size > 0 ? static_cast<std::size_t>(size) : 0;
  const void* bytes = ::mmap(nullptr, total, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) throw system_error("Cannot read the sources");
  bytes_ = {static_cast<const char*>(bytes), total};

  const auto empty = std::make_shared<const Contents>("");
  SourceEntries::Map entries;
  for (std::size_t i = 0, offset = 0; i < order.paths.size(); ++i) {
    const bool is_file = order.sizes.at(i) >= 0;
    entries[order.paths[i]] = {.contents = is_file ? empty : nullptr, .link = order.links.at(i)};
    if (!is_file) continue;
    const auto size = static_cast<std::size_t>(order.sizes[i]);
    texts_[order.paths[i]] = bytes_.substr(std::exchange(offset, offset + size), size);
  }
  names_.entries = SourceEntries(std::move(entries));
}

SourcePack::~SourcePack() {
  ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

std::optional<SourcePack::File> SourcePack::find(std::string_view path) const {
  Resolution found = names_.resolve(path);
  if (found.entry == nullptr) return std::nullopt;
  const auto text = texts_.find(found.path);
  return File{std::move(found.path),
              text != texts_.end() ? std::optional(text->second) : std::nullopt};
}

}  // namespace kiln::proto
