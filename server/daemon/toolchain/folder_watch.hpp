#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace kiln::server {

/// Tells at once, and almost for free, of a change to anything that a search has looked at. Add
/// each thing before reading it. Thread-safe, except that nothing may be added during `clear`.
class FolderWatch {
 public:
  FolderWatch();

  /// All that is in `folder`, but not in its subfolders.
  void add(const std::string& folder);

  /// Each name that is looked up on the way to `path`, through links and up to the first that is
  /// missing. If `path` leads to a file, also that file's contents. A relative path starts at the
  /// working folder, or at `from`, which holds no link and whose own way has been added.
  void add_way_to(const std::string& path, const std::string& from = "");

  /// The coming and going of names in `folder` that match `pattern`.
  void add_names(const std::string& folder, const std::string& pattern);

  /// The file itself, under whichever name it is written.
  void add_file(const std::string& file);

  /// The same for each of `files`, whose folders have been added. Adds none if they would take more
  /// than a quarter of the watches that all of this user's programs share.
  void add_files_if_few(std::span<const std::string_view> files);

  /// Stops watching all that was added.
  void clear();

  /// Makes news of a change that came before its watch.
  void note_change();

  /// Whether something that is watched has changed, or a file system was mounted or unmounted.
  [[nodiscard]] bool has_news();

  /// Clears the news. False if it was only of mounts, which may be anywhere on the machine. Each
  /// way that starts at no `from` is then followed again, since it may pass through a new mount.
  bool take_news();

  /// False if changes can go untold, as when another machine can make them.
  [[nodiscard]] bool sees_all() const { return sees_all_; }

  /// Whether inotify has reached one of its limits, so that any change can go untold.
  [[nodiscard]] bool is_blind() const { return is_blind_; }

 private:
  // Which of a folder's entries matter.
  struct Entries {
    std::set<std::string> names;
    std::set<std::string> patterns;
  };

  // What a name leads to: its device, inode, mode and owner, and for a link its ctime.
  using Look = std::array<std::uint64_t, 5>;
  static Look look_at(const std::string& path);

  int watch(const std::string& path, std::uint32_t changes);
  bool watch_entries(const std::string& folder, std::uint32_t changes,
                     std::set<std::string> Entries::* kind, const std::string& entry);
  [[nodiscard]] bool matters(int folder, const char* name) const;
  void watch_name(const std::string& folder, const std::string& name);
  void read_events();
  void poll_names();

  Descriptor mounts_;
  std::mutex mutex_;
  Descriptor events_;
  std::map<int, Entries> entries_;      // By watch descriptor.
  std::map<std::string, Look> polled_;  // Names in folders that may be entered, but not watched.
  std::set<std::string> ways_;
  bool has_changed_ = false;
  bool has_other_mounts_ = false;
  std::atomic<bool> sees_all_ = true;
  std::atomic<bool> is_blind_ = false;
};

}  // namespace kiln::server
