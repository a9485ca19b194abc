#include "proto/worker/toolchain_names.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/source/source_set.hpp"

namespace kiln::proto {
namespace {

constexpr std::string_view fixed_root = "/@toolchain/";

}  // namespace

std::string fixed_name(std::span<const std::string> folders, const std::string& path) {
  for (std::size_t i = 0; i < folders.size(); ++i) {
    if (is_within(path, folders[i])) return concat(fixed_root, i, path.substr(folders[i].size()));
  }
  return path;
}

bool meets_any(std::span<const std::string> folders, std::span<const std::string> others) {
  return std::ranges::any_of(others, [&](const std::string& spelled) {
    const std::string other = normal_path(spelled);
    return std::ranges::any_of(folders, [&](const std::string& folder) {
      return is_within(other, folder) || is_within(folder, other);
    });
  });
}

bool needs_real_names(std::span<const std::string> folders, std::span<const std::string> options,
                      std::span<const std::string> aliases) {
  return has_debug_information(options) || meets_any(folders, aliases);
}

std::string with_real_names(std::span<const std::string> folders, std::string text) {
  for (std::size_t i = folders.size(); i-- > 0 && text.find(fixed_root) != std::string::npos;)
    replace_all(text, concat(fixed_root, i), folders[i]);
  return text;
}

}  // namespace kiln::proto
