#include "server/daemon/toolchain/folder_watch.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

namespace kiln::server {
namespace {

// A write through a memory map is told of only when the map is closed, if at all.
constexpr std::uint32_t file_writes = IN_MODIFY | IN_CLOSE_WRITE;
constexpr std::uint32_t own_moves = IN_DELETE_SELF | IN_MOVE_SELF;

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

FolderWatch::FolderWatch()
    : events_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      mounts_(::open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) {}

void FolderWatch::watch(const std::string& path, std::uint32_t changes) {
  if (::inotify_add_watch(events_.get(), path.c_str(), changes | IN_MASK_ADD) < 0)
    sees_all_ = false;
}

void FolderWatch::add(const std::string& folder) {
  watch(folder, file_writes | own_moves | IN_CREATE | IN_DELETE | IN_MOVE);
  if (!is_on_this_machine(folder)) sees_all_ = false;
}

void FolderWatch::add_way_to(const std::string& path) {
  namespace fs = std::filesystem;
  fs::path start;
  for (const fs::path& part : fs::path(path)) {
    std::error_code absent;
    const fs::path folder = std::exchange(start, start / part);
    if (fs::is_symlink(start, absent)) {
      // A link that another replaces only loses a name, which is a change of its attributes.
      watch(start, own_moves | IN_ATTRIB | IN_DONT_FOLLOW);
      if (!fs::exists(start, absent)) return;  // A loop of links ends here too.
      add_way_to(fs::canonical(folder, absent) / fs::read_symlink(start, absent));
    } else if (fs::is_directory(start, absent)) {
      watch(start, own_moves);
    }
  }
}

void FolderWatch::add_other_names_of(const std::string& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) == 0 && status.st_nlink > 1) watch(file, file_writes);
}

bool FolderWatch::has_news() const {
  std::array<pollfd, 2> news{{{events_.get(), POLLIN, 0}, {mounts_.get(), POLLPRI, 0}}};
  const std::scoped_lock lock(mutex_);
  ::poll(news.data(), news.size(), 0);
  has_other_mounts_ = has_other_mounts_ || news[1].revents != 0;
  return news[0].revents != 0 || has_other_mounts_;
}

bool FolderWatch::take_news() {
  const std::scoped_lock lock(mutex_);
  has_other_mounts_ = false;
  std::array<char, 16'384> ignored{};
  bool has_some = false;
  while (::read(events_.get(), ignored.data(), ignored.size()) > 0) has_some = true;
  return has_some;
}

}  // namespace kiln::server
