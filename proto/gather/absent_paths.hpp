#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.hpp"

namespace kiln::proto {

/// A set of paths at which nothing was found. A search tries each name in each include folder, so
/// it keeps a name once, and a number for each folder that lacks it.
class AbsentPaths {
 public:
  /// Indices into `names`, in order.
  using Numbers = std::vector<std::uint32_t>;

  void add(std::string_view path);
  [[nodiscard]] bool contains(std::string_view path) const;

  /// Those of one folder.
  [[nodiscard]] std::vector<std::string> in(std::string_view folder) const;

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] Numbers numbers_in(std::string_view folder) const;

  /// These two take over what the two above gave in another process.
  void add_names(std::vector<std::string> names);
  void add_numbers(std::string folder, Numbers numbers);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };
  template <class Value>
  using ByText = std::unordered_map<std::string, Value, Hash, std::equal_to<>>;

  std::vector<std::string> names_;
  ByText<std::uint32_t> numbers_;
  ByText<Numbers> by_folder_;
};

}  // namespace kiln::proto
