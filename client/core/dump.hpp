#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/wire/messages.hpp"

namespace kiln::client {

/// KILN_DUMP_DIR, or nothing.
std::string dump_root();

/// One request's folder under KILN_DUMP_DIR; docs/guides/debugging.md lists what goes there. The
/// same request always gets the same folder and each file is replaced whole, so processes can share
/// it.
class Dump {
 public:
  /// `tree_folders` has the real folder of each tree that has one. `version` tells apart the
  /// results of a request that has no sources.
  Dump(const std::string& root, proto::CompileRequest request,
       std::vector<std::string> tree_folders, std::string_view version = {});

  /// Where the copy of a tree goes. Input 0 is the request's source, and its `link` follows.
  [[nodiscard]] std::string folder_of_tree(std::size_t input, std::size_t tree) const;

  /// Writes the request, its result and the daemon's `files`. Gives a note that says where they
  /// went, or why they did not.
  [[nodiscard]] std::string write(const proto::Artifact& built,
                                  std::span<const proto::DumpFile> files) const;

 private:
  void put(std::string_view name, std::string_view bytes) const;
  [[nodiscard]] std::string describe(const proto::Artifact& built) const;

  proto::CompileRequest request_;
  std::vector<std::string> tree_folders_;
  std::string folder_;
};

}  // namespace kiln::client
