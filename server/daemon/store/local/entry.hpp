#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "server/daemon/key/job_summary.hpp"
#include "server/daemon/store/local/cached_artifact.hpp"

namespace kiln::server {

/// Device code follows its host in whether `char` is signed, and in the host's macros.
#ifdef __aarch64__
inline constexpr std::string_view this_processor = "aarch64";
#else
inline constexpr std::string_view this_processor = "x86-64";
#endif

/// An artifact, with what it was made from. entry.fbs describes the fields.
struct Entry {
  ArtifactPtr artifact;
  JobSummary summary = {};
  Digest builder = {};
  uid_t user = 0;
  std::optional<LibraryName> served_as = {};
  std::uint8_t version = 2;
  std::string processor = std::string(this_processor);
};

std::string pack_entry(const Entry& entry, std::chrono::microseconds compile_time = {});

/// Verifies `bytes` first, and throws Error if they are not an entry.
Entry unpack_entry(std::string_view bytes);

}  // namespace kiln::server
