#pragma once

#include <set>
#include <string>
#include <vector>

#include "proto/source/source_set.hpp"

namespace kiln::server {

/// Stands between NVRTC and the file system while it exists. NVRTC has no way to list what it
/// looked for, so kiln-worker defines the C library functions that it looks with.
///
/// The compiler sees the working folder, which holds the request's trees, and the toolchain's
/// folders; the trees also show at their aliases and places, and nothing else exists. It sees them
/// the same way in every compile: the working folder has a fixed name, and a file's inode number
/// follows from its name. `#pragma once` goes by inode number, and a precompiled header remembers
/// the numbers from the folder that it was made in.
class FileWatch {
 public:
  /// The name by which the compiler reaches the precompiled header.
  static constexpr const char* header_path = "/kiln.pch";

  /// `sources` needs no entries. `header` is the precompiled header's descriptor, or -1.
  FileWatch(proto::SourceSet sources, std::vector<std::string> toolchain_dirs, int header);
  FileWatch(const FileWatch&) = delete;
  FileWatch& operator=(const FileWatch&) = delete;
  ~FileWatch();

  struct Record {
    std::set<std::string> sources;    ///< Paths tried outside the toolchain, found or not.
    std::set<std::string> toolchain;  ///< Paths tried inside it.
    int fault = 0;                    ///< An errno that hid a file which may exist, such as EMFILE.
  };

  [[nodiscard]] const Record& record() const { return record_; }

  /// `log` with each of the request's files under its name in the trees, however it was reached.
  [[nodiscard]] std::string with_tree_names(std::string log) const;

  /// Whether the sizes of the request's files would go into a line table.
  [[nodiscard]] bool hides_sizes() const { return !sources_.places.empty(); }

  /// For the stand-in functions: where `path` really is. Empty if the compiler may not see it.
  /// `opening` tells a read from a stat.
  std::string admit(const char* path, bool opening);

  /// "@0/x.h" for a path by which the compiler knows one of the request's files; else nothing.
  [[nodiscard]] std::string tree_name(const std::string& path) const;

  /// For the stand-in functions: a look-up failed with `error`.
  void note_failure(int error);

 private:
  std::string look_up(const std::string& name, bool opening);
  std::string find_in_trees(const std::string& name);

  proto::SourceSet sources_;
  // By which the compiler has reached the request's files. Of two that start alike, the longer is
  // first.
  std::set<std::string, std::greater<>> absolute_names_;
  std::vector<std::string> toolchain_dirs_;
  std::string folder_;
  int header_;
  Record record_;
};

}  // namespace kiln::server
