#include "server/daemon/toolchain/folder_watch.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <utility>

#include "base/file.hpp"

namespace kiln::server {
namespace {

// A write through a memory map is told of only when the map is closed, if at all.
constexpr std::uint32_t file_changes = IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB;
constexpr std::uint32_t name_changes = IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB;

Descriptor new_events() {
  return Descriptor(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
}

bool is_on_this_machine(const std::string& path) {
  constexpr std::uint32_t zfs = 0x2fc12fc1;
  constexpr auto local = std::to_array<std::uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
       OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC, zfs});
  struct statfs system{};
  return ::statfs(path.c_str(), &system) == 0 &&
         std::ranges::count(local, static_cast<std::uint32_t>(system.f_type)) > 0;
}

}  // namespace

FolderWatch::FolderWatch()
    : mounts_(::open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)), events_(new_events()) {}

FolderWatch::Look FolderWatch::look_at(const std::string& path) {
  const FileStatus status = fresh_status(path, false).value_or(FileStatus());
  const std::int64_t made = S_ISLNK(status.mode) ? status.stamp.changed_ns : 0;
  return {status.stamp.device, status.stamp.inode, status.mode, status.owner,
          static_cast<std::uint64_t>(made)};
}

// If the path is missing or may not be read, the watch on the way to it tells when that changes.
int FolderWatch::watch(const std::string& path, std::uint32_t changes) {
  const int descriptor = ::inotify_add_watch(events_.get(), path.c_str(), changes | IN_MASK_ADD);
  if (descriptor < 0 && (errno == EBADF || errno == ENOSPC || errno == ENOMEM)) is_blind_ = true;
  if (descriptor < 0 && errno != ENOENT && errno != ENOTDIR) sees_all_ = false;
  return descriptor;
}

bool FolderWatch::watch_entries(const std::string& folder, std::uint32_t changes,
                                std::set<std::string> Entries::* kind, const std::string& entry) {
  const int descriptor = watch(folder, changes);
  const std::scoped_lock lock(mutex_);
  if (descriptor >= 0) (entries_[descriptor].*kind).insert(entry);
  return descriptor >= 0;
}

// inotify needs the right to read a folder, which is often withheld on /home and in it.
void FolderWatch::watch_name(const std::string& folder, const std::string& name) {
  if (watch_entries(folder, name_changes, &Entries::names, name) || errno != EACCES ||
      !is_on_this_machine(folder))
    return;
  const std::string path = join_path(folder, name);
  const std::scoped_lock lock(mutex_);
  polled_.try_emplace(path, look_at(path));
}

void FolderWatch::add_file(const std::string& file) {
  watch(file, file_changes);
  if (!is_on_this_machine(file)) sees_all_ = false;
}

void FolderWatch::add_files_if_few(std::span<const std::string_view> files) {
  std::size_t limit = 0;
  std::ifstream("/proc/sys/fs/inotify/max_user_watches") >> limit;
  if (files.size() > limit / 4) return;
  for (const std::string_view file : files) watch(std::string(file), file_changes);
}

void FolderWatch::add(const std::string& folder) {
  watch_entries(folder, name_changes | file_changes, &Entries::patterns, "*");
  if (!is_on_this_machine(folder)) sees_all_ = false;
}

void FolderWatch::add_way_to(const std::string& path, const std::string& from) {
  namespace fs = std::filesystem;
  constexpr int max_links = 40;  // The kernel's own limit.
  std::error_code error;
  const fs::path whole = from.empty() ? fs::absolute(path, error) : fs::path(path);
  if (from.empty()) {
    const std::scoped_lock lock(mutex_);
    ways_.insert(whole);
  }
  std::deque<fs::path> parts(whole.begin(), whole.end());
  fs::path here = from;  // It never holds a link.
  for (int links = 0; !parts.empty() && links <= max_links;) {
    const fs::path part = std::move(parts.front());
    parts.pop_front();
    if (part == "/") {
      here = part;
    } else if (part == "..") {
      here = here.parent_path();
    } else if (!part.empty() && part != ".") {
      watch_name(here, part);
      const fs::path target = fs::read_symlink(here / part, error);
      if (!error) {
        parts.insert(parts.begin(), target.begin(), target.end());
        ++links;
      } else if (error == std::errc::invalid_argument) {  // It is there, and is no link.
        here /= part;
      } else {
        return;
      }
    }
  }
  if (fs::is_regular_file(here, error)) add_file(here);
}

void FolderWatch::add_names(const std::string& folder, const std::string& pattern) {
  watch_entries(folder, name_changes, &Entries::patterns, pattern);
}

void FolderWatch::clear() {
  Descriptor spare = new_events();  // The old one is closed without the lock, since that is slow.
  const std::scoped_lock lock(mutex_);
  std::swap(events_, spare);
  entries_.clear();
  polled_.clear();
  ways_.clear();
  has_changed_ = false;
  sees_all_ = true;
  is_blind_ = false;
}

bool FolderWatch::matters(int folder, const char* name) const {
  const auto found = entries_.find(folder);
  const auto matches = [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name, 0) == 0;
  };
  return found != entries_.end() && (found->second.names.contains(name) ||
                                     std::ranges::any_of(found->second.patterns, matches));
}

// An event with no name is about a watched thing itself, or says that events were lost.
void FolderWatch::read_events() {
  std::array<char, 16'384> bytes{};
  for (ssize_t size = 0; (size = ::read(events_.get(), bytes.data(), bytes.size())) > 0;) {
    for (const char* next = bytes.data(); next < bytes.data() + size;) {
      inotify_event event{};
      std::memcpy(&event, next, sizeof event);
      has_changed_ = has_changed_ || event.len == 0 || matters(event.wd, next + sizeof event);
      next += sizeof event + event.len;
    }
  }
}

void FolderWatch::poll_names() {
  for (auto& [path, look] : polled_) {
    const Look now = look_at(path);
    has_changed_ = std::exchange(look, now) != now || has_changed_;
  }
}

void FolderWatch::note_change() {
  const std::scoped_lock lock(mutex_);
  has_changed_ = true;
}

bool FolderWatch::has_news() {
  const std::scoped_lock lock(mutex_);
  std::array<pollfd, 2> news{{{events_.get(), POLLIN, 0}, {mounts_.get(), POLLPRI, 0}}};
  ::poll(news.data(), news.size(), 0);
  if (news[0].revents != 0) read_events();
  poll_names();
  has_other_mounts_ = has_other_mounts_ || news[1].revents != 0;
  return has_changed_ || has_other_mounts_;
}

bool FolderWatch::take_news() {
  std::ignore = has_news();
  std::unique_lock lock(mutex_);
  const bool has_changed = std::exchange(has_changed_, false);
  if (!std::exchange(has_other_mounts_, false) || has_changed) return has_changed;
  const std::set<std::string> ways = ways_;
  lock.unlock();
  for (const std::string& way : ways) add_way_to(way);
  return false;
}

}  // namespace kiln::server
