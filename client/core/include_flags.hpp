#pragma once

#include <string>
#include <vector>

namespace kiln::client {

/// What nvcc's -I, -isystem and -include flags say. The client follows includes, so it needs them.
struct IncludeFlags {
  std::vector<std::string> folders;  ///< In search order.
  std::vector<std::string> pre_includes;

  [[nodiscard]] bool empty() const { return folders.empty() && pre_includes.empty(); }

  /// Makes the relative paths start at `working_folder`, unless that is empty.
  void start_at(const std::string& working_folder);

  /// Removes them from `flags`. Throws Error if one has no value.
  static IncludeFlags take_from(std::vector<std::string>& flags);
};

}  // namespace kiln::client
