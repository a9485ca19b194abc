#pragma once

#include "server/job.hpp"
#include "server/key/hasher.hpp"

namespace kiln::server {

/// Covers all of `job`, and so no absolute path and no time.
Digest request_digest(const Job& job);

/// The cache key: a request, as built by the toolchain with the identity `builder`.
Digest make_key(const Job& job, const Digest& builder);

/// Adds one entry of a source set.
void add_entry(Hasher& hasher, std::string_view path, const proto::SourceEntry& entry);

}  // namespace kiln::server
