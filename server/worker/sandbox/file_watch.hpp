#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/source/source_set.hpp"
#include "proto/worker/orders_generated.h"
#include "server/worker/sandbox/file_view.hpp"

namespace kiln::server {

/// Stands between a compiler and the file system, and records what the compiler looks for.
///
/// The compiler sees the working folder, which holds the request's trees, the toolchain's folders
/// and, for nvcc, the system's headers. The trees also show at their aliases and places, and
/// nothing else exists. It sees them the same way in every compile, so the working folder has a
/// fixed name.
class FileWatch : public FileView {
 public:
  /// `sources` needs no entries.
  FileWatch(proto::SourceSet sources, std::vector<std::string> toolchain_dirs,
            std::vector<std::string> host_dirs = {});

  [[nodiscard]] const proto::SourceSet& sources() const { return sources_; }

  /// From now on, a header that NVRTC finds nowhere is an empty file.
  void skip_missing_headers() { skips_missing_ = true; }

  /// From now on, it is a fault to open the main file.
  void hide_main() { hidden_ = find_in_trees(sources_.main); }

  std::string admit(std::string path, bool opening) override;
  bool status_of(const std::string& real, struct stat& status) const override;
  [[nodiscard]] std::string_view working_folder() const override;

  /// Throws Error if a fault, such as EMFILE, hid a file that may exist.
  [[nodiscard]] orders::LookupsT lookups() const;

  /// `log` with each of the request's files under its name in the trees, however it was reached.
  [[nodiscard]] std::string with_tree_names(std::string log) const;

  /// "@0/x.h" for a path by which the compiler knows one of the request's files; else nothing.
  [[nodiscard]] std::string tree_name(const std::string& path) const;

 private:
  std::string look_up(const std::string& name, bool opening);
  std::string look_up_outside(const std::string& name);
  std::string find_in_trees(const std::string& name);

  proto::SourceSet sources_;
  // By which the compiler has reached the request's files. Of two that start alike, the longer is
  // first.
  std::set<std::string, std::greater<>> absolute_names_;
  std::vector<std::string> toolchain_dirs_;
  std::vector<std::string> host_dirs_;
  std::string folder_;
  std::set<std::string> source_lookups_;
  std::set<std::string> toolchain_lookups_;
  std::map<std::string, std::uint64_t> host_lookups_;
  std::set<std::string> unfound_;
  std::string hidden_;
  bool skips_missing_ = false;
};

}  // namespace kiln::server
