#pragma once

#include <string>
#include <string_view>

#include "server/cache/cached_artifact.hpp"
#include "server/key/hasher.hpp"

/// The bytes of one cache entry on disk:
///
///   offset  size
///        0     4  "KENT"
///        4     4  format version, little-endian: 1
///        8    32  the key
///       40     n  an Artifact (proto/schema/artifact.fbs)
///   40 + n    32  SHA-256 of all that precedes it
namespace kiln::server {

std::string encode_entry(const Digest& key, const CachedArtifact& artifact);

/// Null unless `bytes` are a whole entry of a known version, made for `key`.
ArtifactPtr decode_entry(const Digest& key, std::string_view bytes);

}  // namespace kiln::server
