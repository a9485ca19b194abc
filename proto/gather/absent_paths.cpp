#include "proto/gather/absent_paths.hpp"

#include <algorithm>

namespace kiln::proto {

void AbsentPaths::add(std::string_view path) {
  const auto [name, is_new] = numbers_.try_emplace(std::string(file_name_of(path)), names_.size());
  if (is_new) names_.push_back(name->first);
  Numbers& numbers = by_folder_[std::string(folder_of(path))];
  numbers.insert(std::ranges::lower_bound(numbers, name->second), name->second);
}

bool AbsentPaths::contains(std::string_view path) const {
  const auto folder = by_folder_.find(folder_of(path));
  if (folder == by_folder_.end()) return false;
  const auto name = numbers_.find(file_name_of(path));
  return name != numbers_.end() && std::ranges::binary_search(folder->second, name->second);
}

std::vector<std::string> AbsentPaths::in(std::string_view folder) const {
  std::vector<std::string> paths;
  for (const std::uint32_t number : numbers_in(folder))
    paths.push_back(join_path(folder, names_.at(number)));
  return paths;
}

AbsentPaths::Numbers AbsentPaths::numbers_in(std::string_view folder) const {
  const auto found = by_folder_.find(folder);
  return found != by_folder_.end() ? found->second : Numbers();
}

void AbsentPaths::add_names(std::vector<std::string> names) {
  for (std::string& name : names) {
    numbers_.try_emplace(name, names_.size());
    names_.push_back(std::move(name));
  }
}

void AbsentPaths::add_numbers(std::string folder, Numbers numbers) {
  if (!numbers.empty()) by_folder_[std::move(folder)] = std::move(numbers);
}

}  // namespace kiln::proto
