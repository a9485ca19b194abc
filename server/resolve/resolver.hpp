#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "proto/source/gatherer.hpp"
#include "proto/wire/messages.hpp"
#include "server/job.hpp"
#include "server/resolve/library.hpp"

namespace kiln::server {

/// A job, and what the reply says about where it came from.
struct Resolved {
  Job job;
  std::string variant;
  LaunchDefaults launch;
  std::optional<proto::Gatherer> gatherer;  ///< For a library kernel, whose files the daemon reads.

  /// For a library kernel: adds to the job those of an artifact's failed look-ups that exist.
  bool add_existing(std::span<const std::string> missing);
};

/// Turns a request into a job, finding a name in the kernel libraries. For one thread.
class Resolver {
 public:
  /// `builtin` yields to the others.
  Resolver(std::span<const std::string> folders, const std::string& builtin);

  /// Throws Error for a request that is malformed, or names nothing that `features` can build.
  Resolved resolve(const proto::CompileRequest& request, const proto::Target& target,
                   const proto::FeatureSet& features);

  Listing list();

 private:
  std::pair<const Library*, Recipe> find(const std::string& name);
  [[noreturn]] void explain_unknown(const std::string& name);

  proto::FileCache files_;
  std::vector<Library> libraries_;  // The built-in one last.
};

}  // namespace kiln::server
