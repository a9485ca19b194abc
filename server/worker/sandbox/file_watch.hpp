#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/source/source_set.hpp"
#include "proto/worker/source_pack.hpp"
#include "server/worker/sandbox/file_view.hpp"

namespace kiln::server {

/// Stands between a compiler and the file system, and records what the compiler looks for.
///
/// The compiler sees the request's trees and the toolchain's folders under fixed names and, for
/// nvcc, the system's headers. The trees also show at their aliases and places. The toolchain shows
/// at its real paths only if the key covers those, and nothing else exists.
class FileWatch : public FileView {
 public:
  /// Both must outlive it. They may change to those of a later stage, if `follow_order` is then
  /// called.
  FileWatch(const orders::OrderT& order, const proto::SourcePack& files);
  void follow_order();

  /// How the request's files are named. It has no entries.
  [[nodiscard]] const proto::SourceSet& sources() const { return sources_; }

  /// The same, with the main file and the files that the compiler has opened as its entries.
  [[nodiscard]] proto::SourceSet sources_read() const;

  /// Whether the compiler has opened the main file, whose text it is also handed.
  [[nodiscard]] bool has_opened_main() const { return read_.contains(files_.main()); }

  std::string admit(std::string path, bool opening) override;
  void status_of(const std::string& real, struct stat& status) const override;
  [[nodiscard]] std::optional<std::string_view> text_of(const std::string& real) const override;
  [[nodiscard]] std::string_view identity_of(const std::string& real) const override;
  [[nodiscard]] std::string_view working_folder() const override;

  /// Throws Error if a fault, such as EMFILE, hid a file that may exist.
  [[nodiscard]] orders::LookupsT lookups() const;

  /// The same at a pause. Later lists leave out these look-ups in the toolchain, unless they are
  /// made again.
  orders::LookupsT lookups_of_stage();

  /// `log` with each of the request's files under its name in the trees, however it was reached.
  [[nodiscard]] std::string with_tree_names(std::string log) const;

  /// "@0/x.h" for a path by which the compiler knows one of the request's files; else nothing.
  [[nodiscard]] std::string tree_name(const std::string& path) const;

  /// What to call a path of the toolchain to the compiler.
  [[nodiscard]] std::string name_for(const std::string& path) const;

  /// `text` with the real path in place of each such name.
  [[nodiscard]] std::string with_real_names(std::string text) const;

  /// `path` without `..`, which from a folder that is a link leads elsewhere than the text says.
  /// Empty if only the text leads to a file.
  static std::string direct_path(const std::string& path);

 private:
  std::string locate(std::string path, bool opening);
  std::string look_up(const std::string& spelled, bool opening);
  std::string look_up_outside(const std::string& name, bool reaches_toolchain);
  [[nodiscard]] std::string find_in_trees(const std::string& name) const;

  const orders::OrderT& order_;
  const proto::SourcePack& files_;
  proto::SourceSet sources_;
  // By which the compiler has reached the request's files. Of two that start alike, the longer is
  // first.
  std::set<std::string, std::greater<>> absolute_names_;
  std::vector<std::string> renamed_dirs_;
  std::vector<std::string> host_dirs_;
  std::set<std::string> read_;
  std::set<std::string> source_lookups_;
  std::set<std::string> toolchain_lookups_;
  std::map<std::string, std::uint64_t> host_lookups_;
  std::set<std::string> unfound_;
  std::optional<std::pair<std::string, std::string>> last_status_;  // A path, and where it is.
};

}  // namespace kiln::server
