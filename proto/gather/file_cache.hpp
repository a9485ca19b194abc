#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "base/file_version.hpp"
#include "proto/source/source_set.hpp"

namespace kiln::proto {

/// Source files that have been read before. Thread-safe.
class FileCache {
 public:
  struct File {
    ContentsPtr contents;
    std::uint64_t checksum = 0;  ///< As a FileVersion has it.
  };

  explicit FileCache(Contents::Form form = Contents::Form::plain) : form_(form) {}

  /// The text of the file at `path`, whose stamp the caller has just seen to be `now`. Unchanged
  /// text comes back as the same object, so it is scanned, sent and hashed once. Throws Error if
  /// the file cannot be read or is not text.
  File read(const std::string& path, const FileStamp& now);

  [[nodiscard]] Contents::Form form() const { return form_; }

 private:
  struct Entry {
    ContentsPtr contents;
    FileStamp stamp;
    bool stamp_vouches = false;  // Any write since the read has changed it.
  };

  Contents::Form form_;
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::size_t bytes_ = 0;
};

}  // namespace kiln::proto
