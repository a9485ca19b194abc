#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "proto/values/target.hpp"
#include "server/daemon/key/hasher.hpp"
#include "server/daemon/key/job_summary.hpp"
#include "server/daemon/toolchain/file_digest.hpp"
#include "server/daemon/toolchain/folder_watch.hpp"
#include "server/daemon/toolchain/toolkit_search.hpp"

namespace kiln::server {

/// One NVRTC with its headers and Kiln's, as they were when the daemon looked.
struct Toolchain {
  Toolkit toolkit;
  int version = 0;
  std::vector<int> capabilities;
  std::string build;          ///< As NvrtcCall has it.
  std::string memo_of_facts;  ///< The file that CompilerFacts keeps those three in, if any.
  bool serves_calls = false;  ///< It is a program's NVRTC, and has no headers.
  std::vector<std::string> include_dirs;
  std::vector<std::string> linked_headers;     ///< Files outside those folders that links lead to.
  std::vector<std::uint64_t> toolkit_folders;  ///< The device and inode of each of the toolkit's.

  /// The builder half of every key. It is equal wherever the same files are installed.
  Digest identity{};
  Digest link_identity{};  ///< The same for links. It also covers nvJitLink and the device runtime.
  std::string linker_problem;  ///< Why nothing can be linked, and what to install.
  FileVersions versions;       ///< Of every file that `identity` covers.
  std::map<std::string, FileStamp> folder_stamps;  ///< As `HeaderTree::folders`.
  std::map<std::string, std::string> loops;        ///< As `HeaderTree::loops`.

  /// Runs a worker to ask NVRTC about itself, and hashes the headers. Throws Error if it fails,
  /// with `unsupported_target` if the libraries are at fault. `memo_folder`, unless empty, keeps
  /// both results for the next daemon. `watch` gains the headers.
  static std::shared_ptr<const Toolchain> identify(const Toolkit& toolkit,
                                                   const std::string& memo_folder,
                                                   FolderWatch& watch);

  /// "13.0".
  [[nodiscard]] std::string name() const { return proto::cuda_version_name(version); }

  /// It covers the headers' folders too if the job can name those, as debug information and an
  /// absolute include do.
  [[nodiscard]] Digest identity_for(const JobSummary& job) const;

  [[nodiscard]] bool supports(const proto::Target& target) const;

  /// Whether none of its files has changed, come or gone.
  [[nodiscard]] bool is_current() const;

  /// Throws ToolchainChanged unless each of `paths` is still the file, or the absence, that
  /// `identity` describes.
  void require_unchanged(std::span<const std::string> paths) const;
};

using ToolchainPtr = std::shared_ptr<const Toolchain>;

/// Thrown when a toolchain's files turn out to have changed. What they compiled must be dropped.
struct ToolchainChanged : std::exception {};

}  // namespace kiln::server
