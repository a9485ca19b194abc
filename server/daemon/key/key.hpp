#pragma once

#include "server/daemon/key/job_summary.hpp"

/// Bundles are matched on these digests, so what they cover must stay as it is in every release.
/// None covers a time, nor an absolute path unless an include spells it or the code will hold it.
namespace kiln::server {

/// Covers all but the places.
Digest sources_digest(const proto::SourceSet& sources);

/// Covers all of a job.
Digest request_digest(const JobSummary& job);

/// What the entries of a version-1 bundle are matched on. It covers neither the compiler nor the
/// host options, and has the switches among the options.
Digest version_1_request_digest(const JobSummary& job);

/// The cache key: a request, as built by the toolchain with the identity `builder`.
Digest make_key(const Digest& request, const Digest& builder);

/// Adds one entry of a source set.
void add_entry(Hasher& hasher, std::string_view path, const proto::SourceEntry& entry);

}  // namespace kiln::server
