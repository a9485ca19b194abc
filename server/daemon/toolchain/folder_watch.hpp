#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "base/descriptor.hpp"

namespace kiln::server {

/// Tells at once, and almost for free, of a change in any of many folders. Thread-safe.
class FolderWatch {
 public:
  FolderWatch();

  /// Not its subfolders.
  void add(const std::string& folder);

  /// Every folder and link that leads to `path`, since each can be moved or pointed elsewhere.
  void add_way_to(const std::string& path);

  /// The file itself if it has hard links. A write through one of those passes its folder by.
  void add_other_names_of(const std::string& file);

  /// Whether something that is watched has changed, or a file system was mounted or unmounted.
  [[nodiscard]] bool has_news() const;

  /// Clears the news. False if it was only of mounts, which may be anywhere on the machine.
  bool take_news();

  /// False if changes can go untold: another machine can make them, or inotify is at its limit.
  [[nodiscard]] bool sees_all() const { return sees_all_; }

 private:
  void watch(const std::string& path, std::uint32_t changes);

  Descriptor events_;
  Descriptor mounts_;
  mutable std::mutex mutex_;
  mutable bool has_other_mounts_ = false;  // The kernel tells of them only once.
  std::atomic<bool> sees_all_ = true;
};

}  // namespace kiln::server
