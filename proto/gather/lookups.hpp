#pragma once

#include <flatbuffers/flatbuffers.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.hpp"
#include "proto/gather/absent_paths.hpp"
#include "proto/gather/file_cache.hpp"
#include "proto/gather/watch_list.hpp"

namespace kiln::fb {
struct Lookups;
}

namespace kiln::proto {

/// What was found at each path that a Gatherer looked at. It looks at a path once, so it stands for
/// one moment. A path that is not absolute names a file or folder in memory.
class Lookups {
 public:
  /// What is at one real path.
  struct Node {
    enum class Kind : std::uint8_t { absent, folder, file, link, other };
    Kind kind = Kind::absent;
    FileStamp stamp = {};
    std::uint64_t checksum = 0;  ///< As a FileVersion has it, once the file has been read.
    std::string link = {};       ///< A link's final target.
    bool settled = false;        ///< Any change will show; if absent, in the stamp of its folder.
    bool has_other_names = false;
  };

  /// The way to a path, as far as it exists.
  struct Route {
    Node::Kind kind = Node::Kind::absent;  ///< Of its end; never a link.
    std::string end = {};
    std::string folder = {};  ///< Where the last name stood; for a link, not `end`'s folder.
    std::vector<std::string> steps = {};  ///< Each folder and link on the way.
  };

  /// False if the path is taken, unless by a folder and for one.
  bool add_in_memory(std::string_view path, Node::Kind kind);

  const Node& look(const std::string& path);
  Route walk(const std::string& start, std::string_view relative);

  /// The text of a file that `look` has found on disk. Throws as FileCache does.
  ContentsPtr read_text(const std::string& path, FileCache& files);

  /// The real path of a folder as the user spells it. Nothing if there is no such folder.
  std::optional<std::string> find_root(const std::string& folder);

  /// What `find_root` gave for that folder; else empty.
  [[nodiscard]] std::string root_of(const std::string& folder) const;

  /// Whether every look-up would find the same now. It costs a stat for each path that exists.
  /// Once it is false, they are of no further use.
  [[nodiscard]] bool is_current();

  /// For another process. Null if that could never find them current, or could not be sure of it.
  [[nodiscard]] flatbuffers::Offset<fb::Lookups> write(flatbuffers::FlatBufferBuilder& builder);

  /// Adds those of another process, whose files are only watched: `look` finds them anew. Throws
  /// Error if they are malformed.
  void read(const fb::Lookups& table);

 private:
  const Node& add(std::string path, Node node);
  bool list_files();
  bool still_has_roots(bool folders_are_unchanged);

  std::unordered_map<std::string, Node> nodes_;
  // Each of `nodes_` that is on disk is in one of these. A file moves to the second before a check,
  // by when its checksum is known.
  std::vector<std::string> watched_;
  WatchList watched_files_;
  // Most look-ups fail, and a name cannot appear in a folder without changing the folder's stamp.
  // So these, whose folders are among `nodes_`, need no watching of their own.
  AbsentPaths absent_;
  std::vector<std::pair<std::string, std::string>> roots_;  // With each one's real path, if any.
};

}  // namespace kiln::proto
