#pragma once

#include <optional>
#include <span>
#include <string>

#include "proto/gather/gatherer_pool.hpp"
#include "proto/wire/messages.hpp"
#include "server/daemon/resolve/job.hpp"
#include "server/daemon/resolve/manifest.hpp"

namespace kiln::server {

/// A job, and what the reply says about where it came from.
struct Resolved {
  Job job;
  std::vector<std::string> notes;

  // For a library kernel:
  std::optional<LibraryName> name;
  std::string variant;
  std::string source;  ///< The variant's, as the manifest spells it.
  std::string source_position;
  LaunchDefaults launch;
  proto::GathererPool::Loan gatherer;  ///< If the daemon has read its files.

  /// The further inputs: the request's `link`, and then the manifest's.
  std::vector<Resolved> linked;

  /// If set, `job` yields only the first input. The link itself, but for its inputs.
  std::optional<Job> link;

  /// Has each input compiled to an object, and sets `link`.
  void plan_link(bool lto);

  /// Itself and its further inputs, in that order.
  [[nodiscard]] std::vector<Resolved*> inputs();

  /// The source's, with no folder.
  [[nodiscard]] std::string file_name() const;

  /// False for a kernel that the daemon knows only from a bundle.
  [[nodiscard]] bool has_sources() const { return !job.sources.entries.empty(); }

  /// Gives the job the real paths of its files if its code will name them, and else none.
  void settle_places();

  /// Adds to the job those of an artifact's failed look-ups that exist in its library.
  bool add_existing(std::span<const std::string> missing);
};

/// The job for a request that has its own sources. Throws Error if it is malformed.
Resolved resolve_sources(const proto::CompileRequest& request, const proto::Target& target,
                         const proto::FeatureSet& features);

struct NamedRecipe {
  LibraryName name;
  Recipe recipe;

  /// From the manifest in `name`. `origin` says where that came from, in an Error.
  static NamedRecipe from(LibraryName name, const std::string& origin);

  /// Picks the variant and applies the parameters, which leaves only the job's sources to fill in.
  /// Throws Error if the request is malformed or `features` suit no variant.
  [[nodiscard]] Resolved resolve(const proto::CompileRequest& request, const proto::Target& target,
                                 const proto::FeatureSet& features) const;

  [[nodiscard]] LibraryKernel describe() const;
};

}  // namespace kiln::server
