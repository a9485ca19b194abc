#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace kiln::proto {

/// Absolute paths and their stamps, laid out to be checked quickly.
class WatchList {
 public:
  /// With no stamp, the path always counts as changed.
  void add(std::string_view path, const std::optional<FileStamp>& stamp);

  /// Removes the paths that have another stamp now, or are gone, and gives them.
  std::vector<std::string> take_changed();

 private:
  struct Watched {
    std::string name;
    std::optional<FileStamp> stamp;
  };

  std::map<std::string, std::vector<Watched>, std::less<>> folders_;
};

}  // namespace kiln::proto
