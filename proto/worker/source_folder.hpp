#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "proto/source/source_set.hpp"

namespace kiln::proto {

/// A request's sources as real files, in a private folder that goes away with this object.
class SourceFolder {
 public:
  /// `sources` must be valid. Tries each place for temporary files, and throws Error if all fail.
  explicit SourceFolder(const SourceSet& sources);
  SourceFolder(const SourceFolder&) = delete;
  SourceFolder& operator=(const SourceFolder&) = delete;
  ~SourceFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Removes the folders that a killed daemon of this user left behind.
  static void sweep();

 private:
  void fill(const std::string& parent, const SourceSet& sources);
  void remove();

  std::string path_;
  Descriptor lock_;  // A folder that nobody has locked is abandoned.
};

}  // namespace kiln::proto
