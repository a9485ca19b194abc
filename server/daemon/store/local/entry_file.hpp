#pragma once

#include <string>
#include <string_view>

#include "server/daemon/store/local/entry.hpp"

/// The bytes of one cache entry on disk:
///
///   offset  size
///        0     4  "KENT"
///        4     4  format version, little-endian: 1
///        8    32  the key
///       40     n  an Entry (entry.fbs)
///   40 + n    32  SHA-256 of all that precedes it
namespace kiln::server {

std::string encode_entry(const Digest& key, const Entry& entry);

/// Nothing unless `bytes` are a whole entry of a known version, made for `key`.
std::optional<Entry> decode_entry(const Digest& key, std::string_view bytes);

/// Whether `bytes` are a whole entry of a version that this release does not know.
bool is_from_a_later_release(std::string_view bytes);

}  // namespace kiln::server
