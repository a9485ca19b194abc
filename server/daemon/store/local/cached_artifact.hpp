#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "proto/values/diagnostics.hpp"
#include "proto/wire/artifact.hpp"

namespace kiln::server {

/// An artifact as it goes on the wire, with the facts about it that the daemon acts on.
struct CachedArtifact {
  std::string bytes;
  bool failed = false;
  bool lacks_a_header = false;
  std::vector<std::string> missing = {};
  std::string toolchain = {};
  std::vector<std::string> kernels = {};        ///< Their names.
  std::chrono::microseconds compile_time = {};  ///< 0 if it is not known.
  std::vector<std::string> host_files = {};
  std::string host_digest = {};               ///< Empty if it holds on any machine.
  std::vector<std::uint32_t> locations = {};  ///< These two are of a call's result.
  std::string locations_digest = {};
  std::string key = {};
  bool needs_link = false;
  bool is_decision = false;

  /// Whether it is code, or a failure that every request passes on its way to code.
  [[nodiscard]] bool lasts() const { return !failed || lacks_a_header || needs_link; }
};

using ArtifactPtr = std::shared_ptr<const CachedArtifact>;

/// Whether the compile failed for want of a header. The client may have that header, and every new
/// process then takes this step on its way to the kernel.
inline bool lacks_a_header(const proto::Artifact& artifact) {
  return !artifact.missing.empty() && proto::lacks_a_header(artifact.log);
}

inline ArtifactPtr make_cached(const proto::Artifact& artifact, std::string bytes,
                               std::chrono::microseconds compile_time = {}) {
  CachedArtifact cached{.bytes = std::move(bytes),
                        .failed = artifact.failure.has_value(),
                        .lacks_a_header = artifact.failure && lacks_a_header(artifact),
                        .missing = artifact.missing,
                        .toolchain = artifact.toolchain,
                        .compile_time = compile_time,
                        .host_files = artifact.host_files,
                        .host_digest = artifact.host_digest,
                        .key = artifact.key,
                        .needs_link = artifact.needs_link,
                        .is_decision = !artifact.decision.empty()};
  for (const KernelInfo& kernel : artifact.kernels) cached.kernels.push_back(kernel.name);
  if (artifact.result) {
    cached.lacks_a_header = artifact.result->status != 0 && !artifact.result->outputs.empty() &&
                            proto::lacks_a_header(artifact.result->outputs.front());
    cached.locations = artifact.result->locations;
    cached.locations_digest = artifact.result->locations_digest;
  }
  return std::make_shared<const CachedArtifact>(std::move(cached));
}

}  // namespace kiln::server
