#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/file_version.hpp"

namespace kiln::proto {

/// Files and their versions, packed so that a new process can take them over and check them with
/// hardly any work for each file but its stat.
struct WatchList {
  static constexpr std::size_t numbers_per_file = 2;

  struct Files {
    std::string names;                   ///< Each ends in a NUL.
    std::vector<std::uint64_t> numbers;  ///< For each name, a hash of its stamp and its checksum.
  };

  /// `path` is a real one.
  void add(std::string_view path, const FileVersion& version);

  [[nodiscard]] bool is_current() const;

  std::map<std::string, Files, std::less<>> by_folder;
};

}  // namespace kiln::proto
