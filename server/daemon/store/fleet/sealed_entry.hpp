#pragma once

#include <string>
#include <string_view>

#include "server/daemon/key/hasher.hpp"
#include "server/daemon/store/local/cached_artifact.hpp"

/// The bytes of one entry in the shared cache. It holds no source, and no name of a user.
///
///   offset  size
///        0     4  "KSHR"
///        4     4  format version, little-endian: 1
///        8     n  a zstd frame of the compile's microseconds, in 8 bytes, and the Artifact buffer
///    8 + n    32  HMAC-SHA-256, under the fleet's secret, of the key and all that precedes it
namespace kiln::server {

std::string seal_entry(const Digest& key, const CachedArtifact& artifact, std::string_view secret);

/// Null unless `bytes` were sealed for `key` under `secret`. Nothing is unpacked before that is
/// known.
ArtifactPtr unseal_entry(const Digest& key, std::string_view bytes, std::string_view secret);

}  // namespace kiln::server
