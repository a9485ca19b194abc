#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/daemon/resolve/library.hpp"
#include "server/daemon/resolve/recipe.hpp"

namespace kiln::server {

/// Turns a request into a job. It looks for a name in the user's libraries, then among the files
/// that the request carries, then in the bundles, and last in the built-in library. For one thread.
class Resolver {
 public:
  /// Whether a bundle has code for a job that has a name and no sources.
  using IsBundled = std::function<bool(const Resolved&)>;

  Resolver(std::span<const std::string> folders, const std::string& builtin,
           std::vector<NamedRecipe> bundled = {});

  /// Throws Error for a request that is malformed, or names nothing that `features` can build.
  Resolved resolve(const proto::CompileRequest& request, const proto::Target& target,
                   const proto::FeatureSet& features, const IsBundled& is_bundled = {});

  using SourceVisitor = std::function<void(const std::string& source, const proto::Gatherer&)>;

  /// Visits the source and the linked files of each variant of `resolved`. False unless it is from
  /// a user's library.
  bool visit_sources(const Resolved& resolved, const SourceVisitor& visit);

  /// That of the kernel which a request for `name` would get. Throws Error as `resolve` does.
  Recipe recipe_of(const std::string& name);

  Listing list();

 private:
  struct Located {
    const Library* library = nullptr;
    NamedRecipe named;
  };

  std::optional<Located> find_in(std::span<Library> libraries, const std::string& name);
  [[nodiscard]] std::vector<const NamedRecipe*> find_bundled(const std::string& name) const;
  [[noreturn]] void explain_unknown(const std::string& name);

  std::span<Library> own() { return std::span(libraries_).first(libraries_.size() - 1); }
  std::span<Library> builtin() { return std::span(libraries_).last(1); }

  proto::FileCache files_;  // The manifests.
  proto::GathererPool gatherers_;
  std::vector<Library> libraries_;
  std::vector<NamedRecipe> bundled_;
};

}  // namespace kiln::server
