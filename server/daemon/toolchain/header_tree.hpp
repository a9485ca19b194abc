#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "server/daemon/toolchain/folder_watch.hpp"

namespace kiln::server {

/// All that can be reached under one folder of a toolchain's headers, through links too.
struct HeaderTree {
  struct File {
    std::string path;
    FileStamp stamp;  ///< From when the file was already watched.
  };

  std::vector<File> files;  ///< In the same order on every file system.
  /// A link that leads nowhere counts as a folder with an empty stamp.
  std::map<std::string, FileStamp> folders;
  /// Each folder that links make the same as one above it, with that one. They are not walked.
  std::map<std::string, std::string> loops;
  /// Each link to a folder, with that folder. From there, `..` leads elsewhere.
  std::map<std::string, std::string> folder_links;
  std::vector<std::string> outside;  ///< Where links lead, if that is outside the tree.

  /// `root` holds no link. `watch` gains all of the tree. Throws Error if a folder cannot be read,
  /// or if links give its folders too many names.
  static HeaderTree walk(const std::string& root, FolderWatch& watch);
};

}  // namespace kiln::server
