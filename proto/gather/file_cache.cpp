#include "proto/gather/file_cache.hpp"

#include "proto/values/limits.hpp"

namespace kiln::proto {

FileCache::File FileCache::read(const std::string& path, const FileStamp& now) {
  ContentsPtr known;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = entries_.find(path); found != entries_.end()) {
      if (found->second.stamp_vouches && found->second.stamp == now)
        return {found->second.contents};
      known = found->second.contents;
    }
  }

  // Judged before the read: any write that the read misses then gets a later timestamp.
  const bool settled = now.vouches_for(path);
  VersionedContents file = read_versioned_file(path, limits::source_bytes);
  auto fresh = std::make_shared<const Contents>(std::move(file.bytes), form_);
  const bool unchanged = known && known->text() == fresh->text();
  if (!unchanged) {
    check_source_text(*fresh, path);
    known = std::move(fresh);
  }

  const std::scoped_lock lock(mutex_);
  if (!unchanged) bytes_ += path.size() + known->text().size();
  if (bytes_ > 2 * limits::source_bytes) {
    entries_.clear();
    bytes_ = known->text().size();
  }
  const auto& [stamp, checksum] = file.version;
  entries_[path] = {
      .contents = known, .stamp = stamp, .stamp_vouches = settled && stamp == now && checksum == 0};
  return {known, checksum};
}

}  // namespace kiln::proto
