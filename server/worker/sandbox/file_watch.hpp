#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/source/source_set.hpp"
#include "proto/worker/orders_generated.h"

namespace kiln::server {

class Dialect;

/// Stands between a compiler and the file system, and records what the compiler looks for.
///
/// The compiler sees the working folder, which holds the request's trees, the toolchain's folders
/// and, for nvcc, the system's headers. The trees also show at their aliases and places, and
/// nothing else exists. It sees them the same way in every compile, so the working folder has a
/// fixed name.
class FileWatch {
 public:
  /// The name by which NVRTC reaches the precompiled header.
  static constexpr const char* pch_path = "/kiln.pch";

  /// While this lives, NVRTC's look-ups go through `watch`; nvrtc_hooks.cpp has the way.
  class OverNvrtc {
   public:
    /// `header` is the precompiled header's descriptor, or -1. `dialect` may be null.
    OverNvrtc(FileWatch& watch, int pch, Dialect* dialect, bool reads_clock = false);
    OverNvrtc(const OverNvrtc&) = delete;
    OverNvrtc& operator=(const OverNvrtc&) = delete;
    ~OverNvrtc();
  };

  /// `sources` needs no entries.
  FileWatch(proto::SourceSet sources, std::vector<std::string> toolchain_dirs,
            std::vector<std::string> host_dirs = {});

  [[nodiscard]] const proto::SourceSet& sources() const { return sources_; }

  /// From now on, a header that NVRTC finds nowhere is an empty file.
  void skip_missing_headers() { skips_missing_ = true; }

  /// From now on, it is a fault to open the main file.
  void hide_main() { hidden_ = find_in_trees(sources_.main); }

  /// Where `path` really is, which for a file of the trees starts with "./". Empty if the compiler
  /// may not see it. `opening` tells a read from a stat.
  std::string admit(std::string path, bool opening);

  /// A look-up failed with `error`.
  void note_failure(int error);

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
  int fault_ = 0;
};

}  // namespace kiln::server
