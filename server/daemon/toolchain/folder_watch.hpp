#pragma once

#include <atomic>
#include <string>

#include "base/descriptor.hpp"

namespace kiln::server {

/// Tells at once, and almost for free, of a change in any of many folders. Thread-safe.
class FolderWatch {
 public:
  FolderWatch();

  /// Not its subfolders.
  void add(const std::string& folder);

  /// The links among the parts of `path`, which can be pointed elsewhere.
  void add_links_in(const std::string& path);

  [[nodiscard]] bool has_news() const;

  /// Gives `has_news`, and clears it.
  bool take_news();

  /// False if changes can go untold: another machine can make them, or inotify is at its limit.
  [[nodiscard]] bool sees_all() const { return sees_all_; }

 private:
  Descriptor events_;
  std::atomic<bool> sees_all_ = true;
};

}  // namespace kiln::server
