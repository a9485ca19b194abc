#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file_version.hpp"

namespace kiln::server {

using FileVersions = std::unordered_map<std::string, FileVersion>;

/// A short fact about some files that is slow to find, kept in a file for the next daemon. The file
/// holds the fact and then a seal, which covers the fact, Kiln's build and the stamps that it is
/// true for.
struct Memo {
  std::string file;  ///< If it is empty, nothing is kept.
  const std::vector<std::string>& paths;

  /// The fact, if it was kept for these very `versions`, which has each of the paths.
  [[nodiscard]] std::optional<std::string> recall(const FileVersions& versions) const;

  /// Each of the stamps must have been settled before its file was read. Nothing is kept if other
  /// contents could have the same stamps.
  void keep(std::string_view fact, const FileVersions& versions) const;
};

}  // namespace kiln::server
