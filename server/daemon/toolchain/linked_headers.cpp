#include "server/daemon/toolchain/linked_headers.hpp"

#include <algorithm>
#include <filesystem>

#include "base/file.hpp"

namespace kiln::server {

std::vector<std::string> linked_headers(std::span<const std::string> folders) {
  namespace fs = std::filesystem;
  std::vector<std::string> places;
  for (const std::string& folder : folders) {
    if (auto real = real_path(folder)) places.push_back(*std::move(real));
  }
  const auto is_known = [&](const std::string& path) {
    return std::ranges::any_of(places,
                               [&](const std::string& place) { return is_within(path, place); });
  };
  const auto given = std::ssize(places);
  for (std::size_t next = 0; next < places.size(); ++next) {
    std::error_code error;  // A file, or a folder that goes meanwhile, has no more links.
    for (fs::recursive_directory_iterator entry(
             places[next], fs::directory_options::skip_permission_denied, error);
         !error && entry != fs::end(entry); entry.increment(error)) {
      auto real = entry->is_symlink(error) ? real_path(entry->path()) : std::nullopt;
      // A link back to a folder above, such as `/`, is not one to headers.
      if (real && !is_known(*real) && !is_within(places[next], *real))
        places.push_back(*std::move(real));
    }
  }
  return {places.begin() + given, places.end()};
}

}  // namespace kiln::server
