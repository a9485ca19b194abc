#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "proto/gather/file_cache.hpp"
#include "proto/gather/lookups.hpp"
#include "proto/wire/messages.hpp"

namespace kiln::proto {

/// Where a compile's files come from.
struct SourceSpec {
  std::string main;  ///< A path on disk, or with `main_in_memory` a key of `in_memory`.
  bool main_in_memory = false;
  std::map<std::string, ContentsPtr> in_memory = {};  ///< By relative name; searched first.
  std::vector<std::string> include_dirs = {};
  std::vector<std::string> pre_includes = {};  ///< As nvcc's -include takes them.
  bool guesses = false;    ///< Also gather the headers that macros seem to name.
  bool is_object = false;  ///< The main file is compiled code, and all that there is to gather.
};

/// Collects a source and the headers that it can reach into a SourceSet. It looks at each path
/// once, so it stands for one moment. For one thread at a time.
class Gatherer {
 public:
  /// Follows every include that is spelled out. Throws Error if the main file cannot be read.
  Gatherer(const SourceSpec& spec, FileCache& files);

  /// Stands for the gatherer that gave the receipt, whose spec had the same includes, and reads no
  /// file. Its `sources()` have only the in-memory files, and the daemon has the others. Throws
  /// Error if the receipt is of no use. Only `is_current` tells whether the files are the same.
  Gatherer(const SourceSpec& spec, FileCache& files, const RecallReply& recalled);

  /// A copy that reads any further file through `files`.
  Gatherer(Gatherer other, FileCache& files) : Gatherer(std::move(other)) { files_ = &files; }

  /// Whether a new one would gather the same. It costs about one stat for each file.
  [[nodiscard]] bool is_current();

  /// Puts the in-memory texts of `spec` in place of its own. Their names and includes must be the
  /// same. Throws Error if they cannot be sources.
  void take_texts(const SourceSpec& spec);

  [[nodiscard]] const SourceSet& sources() const { return sources_; }

  /// The daemon's handle for the files that this has not read; else 0.
  [[nodiscard]] std::uint64_t handle() const { return handle_; }

  /// Makes one that has a handle gather the files itself. False for any other.
  bool read_after_all();

  /// For the constructor above, in another process. Empty after the first call, and if `sources()`
  /// are not worth remembering.
  std::string take_receipt();

  /// Whether an entry's name or an include ends in `name`, which has no slash. Needs `guesses`.
  [[nodiscard]] bool has_a_name_ending_in(const std::string& name) const;

  /// The real folder of each tree in `sources()`; empty for the tree of in-memory files.
  [[nodiscard]] std::vector<std::string> tree_folders() const;

  /// The entry of one of the spec's include folders. Empty if there is no such folder.
  [[nodiscard]] std::string entry_of(const std::string& include_dir) const;

  /// Whether an include folder holds a copy of CCCL, and is not a toolkit's.
  [[nodiscard]] bool has_own_cccl() const { return has_own_cccl_; }

  /// Takes an artifact's failed look-ups and adds those that exist after all. If it returns true,
  /// that artifact is not what these files compile to: ask again with the new `sources()`.
  bool add_existing(std::span<const std::string> missing);

  /// Drops from `missing` the look-ups in an include folder that is one of the toolkit's own, which
  /// the compiler went on to search. `toolkit_folders` has each one's device and inode in turn.
  void drop_toolkit_lookups(std::vector<std::string>& missing,
                            std::span<const std::uint64_t> toolkit_folders);

 private:
  using Node = Lookups::Node;
  using Route = Lookups::Route;

  void add_in_memory(const std::string& name, const ContentsPtr& contents);
  std::optional<std::string> add_root(const std::string& folder);
  bool holds_cccl(const std::string& folder);
  void keep(const Route& route);
  void keep_folder(const std::string& folder);
  bool try_include(const std::string& folder, const std::string& name);
  Route walk_absolute(const std::string& path);
  void try_absolute_include(const std::string& path);
  void add_pre_include(const std::string& name);
  void follow_includes();
  void follow_guesses();
  void try_everywhere(const std::string& folder, const Include& include);
  void follow(const std::string& folder, const Contents& contents);
  bool add_if_exists(const std::string& path);
  bool add_asked_for(const Route& route, bool wants_folder);
  void find_trees();
  [[nodiscard]] std::string name_of(const std::string& path) const;
  void name_roots();
  void lay_out();
  void list_file_names();
  void join_hard_links(SourceEntries::Map& entries,
                       const std::map<std::string, std::string>& real_paths);

  FileCache* files_;
  Lookups lookups_;
  bool repeatable_ = true;  // False if more than `lookups_` decided the result.
  std::map<std::string, ContentsPtr> in_memory_;
  std::map<std::string, SourceEntry, std::less<>> kept_;  // By real path.
  std::vector<std::string> anchors_;  // Kept folders whose parent was not kept at the time.
  std::vector<std::string> trees_;
  std::map<std::string, std::size_t, std::less<>> tree_numbers_;
  std::string main_;
  std::vector<std::string> include_dirs_;
  std::vector<std::pair<std::string, bool>> pre_includes_;  // True for a real path, not a name.
  std::map<std::string, std::string> aliases_;              // To real paths.
  std::set<std::string> roots_;  // Where the compiler may ask for more files.
  std::set<std::pair<std::string, std::string>> followed_;  // A file, and the folder it is seen in.
  std::unordered_set<std::string> searched_;  // The names sought in the include folders.
  std::vector<std::pair<std::string, ContentsPtr>> to_follow_;  // The next level of includes.
  std::vector<std::pair<std::string, ContentsPtr>> to_guess_;   // Followed, but for their macros.
  bool guesses_;
  std::vector<std::string> known_absent_;  // The last failed look-ups that were checked.
  bool has_own_cccl_ = false;
  std::size_t bytes_ = 0;
  int rounds_ = 0;
  SourceSet sources_;
  std::string file_names_;            // Of the entries and their includes. Each ends in a slash.
  std::optional<SourceSpec> unread_;  // Set along with the handle.
  std::uint64_t handle_ = 0;
  bool has_given_receipt_ = false;
};

}  // namespace kiln::proto
