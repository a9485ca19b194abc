#pragma once

#include <mutex>
#include <set>
#include <string>
#include <unordered_map>

#include "proto/archive/archive.hpp"
#include "proto/wire/encoder.hpp"
#include "server/daemon/key/hasher.hpp"

namespace kiln::server {

/// What tells one recorded request from another.
struct RequestIdentity {
  std::array<std::uint8_t, 16> request{};
  std::uint64_t kernel = 0;   ///< A hash of its name if it is from a user's library, and else 0.
  std::uint64_t version = 0;  ///< A hash of that kernel's manifest and of all its variants' files.

  auto operator<=>(const RequestIdentity&) const = default;
};

/// Appends requests to a recording, each once. A replay goes by the last version of a library
/// kernel, so a request is recorded again if its kernel has gone back to an earlier one.
/// Thread-safe, and several daemons can share a file.
class Recorder {
 public:
  /// Creates the file, or checks it and goes on with it. Throws Error if it is not a recording.
  explicit Recorder(std::string path);

  [[nodiscard]] bool has(const RequestIdentity& identity);

  /// Blocks. `kind` is from records.hpp. A fault of the disk is logged, and costs only this record.
  void add(const RequestIdentity& identity, char kind, proto::CompileRequest request);

 private:
  void append(const RequestIdentity& identity, char kind, proto::CompileRequest request);
  void note(const RequestIdentity& identity);
  void share_texts(proto::SourceSet& sources);

  std::string path_;
  std::mutex known_mutex_;
  std::uint64_t inode_ = 0;  // Of the file that the next two describe.
  std::set<RequestIdentity> known_;
  std::unordered_map<std::uint64_t, std::uint64_t> last_versions_;

  std::mutex writing_;
  std::optional<proto::ArchiveHead> written_;  // As this object left it, if the encoder is in step.
  proto::Encoder encoder_;
  std::unordered_map<Digest, proto::ContentsPtr, DigestHash>
      texts_;  // Those that the encoder has seen.
  std::size_t text_bytes_ = 0;
};

}  // namespace kiln::server
