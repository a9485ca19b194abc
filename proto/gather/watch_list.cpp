#include "proto/gather/watch_list.hpp"

#include <fcntl.h>

#include "base/descriptor.hpp"

namespace kiln::proto {

void WatchList::add(std::string_view path, const std::optional<FileStamp>& stamp) {
  auto folder = folders_.find(folder_of(path));
  if (folder == folders_.end()) folder = folders_.try_emplace(std::string(folder_of(path))).first;
  folder->second.push_back({std::string(file_name_of(path)), stamp});
}

std::vector<std::string> WatchList::take_changed() {
  // Half of a stat goes into the way to the file's folder, and opening that costs about two stats.
  constexpr std::size_t min_names_to_open = 6;
  std::vector<std::string> changed;
  for (auto& each : folders_) {
    const std::string& path = each.first;
    const Descriptor folder(each.second.size() < min_names_to_open
                                ? -1
                                : ::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    std::erase_if(each.second, [&](const Watched& watched) {
      struct stat status{};
      if (watched.stamp &&
          (folder ? fresh_status(watched.name, status, false, folder.get())
                  : fresh_status(join_path(path, watched.name), status, false)) &&
          FileStamp::of(status) == *watched.stamp)
        return false;
      changed.push_back(join_path(path, watched.name));
      return true;
    });
  }
  return changed;
}

}  // namespace kiln::proto
