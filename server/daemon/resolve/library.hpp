#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/file.hpp"
#include "proto/gather/file_cache.hpp"
#include "server/daemon/resolve/job.hpp"
#include "server/daemon/resolve/manifest.hpp"

namespace kiln::server {

/// A folder of kernels. Every question is answered from the folder as it was at the last
/// `refresh`, or later. For one thread.
class Library {
 public:
  explicit Library(std::string path) : path_(std::move(path)), folder_(absolute_path(path_)) {}

  /// Reads kiln.yaml again if it has changed.
  void refresh(proto::FileCache& files);

  [[nodiscard]] const std::string& folder() const { return folder_; }

  /// From the manifest, else the folder's own.
  [[nodiscard]] std::string name() const;

  [[nodiscard]] LibraryName name_of(const std::string& kernel) const;

  /// What is wrong with the manifest; empty if nothing is.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  /// Throws Error if the manifest is bad and `kernel` may be here: serving another library's
  /// kernel of that name in the meantime would be serving the wrong one.
  [[nodiscard]] std::optional<Recipe> find(const std::string& kernel) const;

  /// Everything that it serves; nothing if the manifest is bad.
  [[nodiscard]] std::map<std::string, Recipe> recipes() const;

 private:
  [[nodiscard]] bool has_plain_source(const std::string& kernel) const;

  std::string path_;    // As it was given. A link in it may be pointed elsewhere at any time.
  std::string folder_;  // Where that leads.
  proto::ContentsPtr text_;
  Manifest manifest_;
  std::string problem_;
};

}  // namespace kiln::server
