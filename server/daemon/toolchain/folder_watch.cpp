#include "server/daemon/toolchain/folder_watch.hpp"

#include <linux/magic.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>

namespace kiln::server {
namespace {

bool is_on_this_machine(const std::string& folder) {
  constexpr std::uint32_t zfs = 0x2fc12fc1;
  constexpr auto local = std::to_array<std::uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
       OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC, zfs});
  struct statfs system{};
  return ::statfs(folder.c_str(), &system) == 0 &&
         std::ranges::count(local, static_cast<std::uint32_t>(system.f_type)) > 0;
}

}  // namespace

FolderWatch::FolderWatch() : events_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

void FolderWatch::add(const std::string& folder) {
  // A write through a memory map is told of only when the map is closed, if at all.
  constexpr std::uint32_t changes =
      IN_MODIFY | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF;
  if (::inotify_add_watch(events_.get(), folder.c_str(), changes) < 0 ||
      !is_on_this_machine(folder))
    sees_all_ = false;
}

void FolderWatch::add_links_in(const std::string& path) {
  constexpr std::uint32_t changes = IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF | IN_DONT_FOLLOW;
  std::filesystem::path start;
  for (const std::filesystem::path& part : std::filesystem::path(path)) {
    std::error_code absent;
    start /= part;
    if (!std::filesystem::is_symlink(start, absent)) continue;
    if (::inotify_add_watch(events_.get(), start.c_str(), changes) < 0) sees_all_ = false;
  }
}

bool FolderWatch::has_news() const {
  pollfd events{events_.get(), POLLIN, 0};
  return ::poll(&events, 1, 0) > 0;
}

bool FolderWatch::take_news() {
  std::array<char, 16'384> ignored{};
  bool has_some = false;
  while (::read(events_.get(), ignored.data(), ignored.size()) > 0) has_some = true;
  return has_some;
}

}  // namespace kiln::server
