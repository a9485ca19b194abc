#include "proto/gather/watch_list.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/descriptor.hpp"

namespace kiln::proto {
namespace {

std::uint64_t hash_of(const FileStamp& stamp) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&stamp), sizeof stamp});
}

bool are_current(const std::string& path, const WatchList::Files& files) {
  // Half of a stat goes into the way to the file's folder, and opening that costs about two stats.
  constexpr std::size_t min_names_to_open = 6;
  const Descriptor folder(files.numbers.size() < min_names_to_open * WatchList::numbers_per_file
                              ? -1
                              : ::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const int base = folder ? folder.get() : AT_FDCWD;
  std::string spelled = folder ? "" : join_path(path, "");
  const std::size_t name_start = spelled.size();

  const char* next = files.names.c_str();
  for (std::size_t at = 0; at < files.numbers.size(); at += WatchList::numbers_per_file) {
    const std::string_view name = next;
    next += name.size() + 1;
    spelled.resize(name_start);
    spelled += name;
    const auto status = fresh_status(spelled, false, base);
    if (!status) return false;
    const FileVersion version{status->stamp, files.numbers[at + 1]};
    if (hash_of(version.stamp) != files.numbers[at] || !version.has_its_contents(spelled, base))
      return false;
  }
  return true;
}

}  // namespace

void WatchList::add(std::string_view path, const FileVersion& version) {
  auto folder = by_folder.find(folder_of(path));
  if (folder == by_folder.end()) folder = by_folder.try_emplace(std::string(folder_of(path))).first;
  Files& files = folder->second;
  files.names.append(file_name_of(path)) += '\0';
  files.numbers.insert(files.numbers.end(), {hash_of(version.stamp), version.checksum});
}

bool WatchList::is_current() const {
  return std::ranges::all_of(by_folder,
                             [](const auto& each) { return are_current(each.first, each.second); });
}

}  // namespace kiln::proto
