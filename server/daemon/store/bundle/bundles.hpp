#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "proto/wire/messages.hpp"
#include "server/daemon/resolve/resolver.hpp"
#include "server/daemon/store/local/entry.hpp"

namespace kiln::server {

/// The entries of the daemon's bundles, in memory. They match on the request alone, whatever built
/// them, so they serve with no toolkit and after an upgrade. Immutable.
class Bundles {
 public:
  /// Throws Error, naming the file, if one is damaged.
  explicit Bundles(std::span<const std::string> paths);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] const std::vector<proto::Target>& targets() const { return targets_; }

  /// The library kernels that they serve by name.
  [[nodiscard]] const std::vector<NamedRecipe>& recipes() const { return recipes_; }

  /// The first entry for `resolved` that has the toolchain which `asked` pins, and that its
  /// device's driver can load. Null if there is none.
  [[nodiscard]] const Entry* find(const Resolved& resolved, const JobSummary& summary,
                                  const proto::TargetRequest& asked) const;

  /// An entry of the best target that `device` and its driver can run. Null if there is none.
  [[nodiscard]] const Entry* best_for(const proto::Device& device) const;

  /// For a request that was tried as each of `outlines` in vain: how its nearest entry differs.
  /// `source` is the name of its main file.
  [[nodiscard]] std::string describe_nearest(std::string_view source,
                                             std::span<const JobSummary> summaries,
                                             const proto::TargetRequest& asked) const;

  /// Each Decision buffer, by its key.
  [[nodiscard]] const auto& decisions() const { return decisions_; }

 private:
  void add(Entry added, const std::string& path);

  std::deque<Entry> entries_;
  std::unordered_map<Digest, std::vector<const Entry*>, DigestHash> index_;
  std::vector<proto::Target> targets_;
  std::vector<NamedRecipe> recipes_;
  std::map<Digest, std::string> decisions_;
};

}  // namespace kiln::server
