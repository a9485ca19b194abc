#pragma once

#include <memory>
#include <string>
#include <vector>

#include "proto/wire/artifact.hpp"

namespace kiln::server {

/// An artifact as it goes on the wire, with the two facts about it that the daemon acts on.
struct CachedArtifact {
  std::string bytes;
  bool failed = false;
  std::vector<std::string> missing;
};

using ArtifactPtr = std::shared_ptr<const CachedArtifact>;

inline ArtifactPtr make_cached(const proto::Artifact& artifact, std::string bytes) {
  return std::make_shared<const CachedArtifact>(
      CachedArtifact{.bytes = std::move(bytes),
                     .failed = artifact.failure.has_value(),
                     .missing = artifact.missing});
}

}  // namespace kiln::server
