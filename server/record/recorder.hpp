#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "proto/archive/archive.hpp"
#include "proto/wire/encoder.hpp"
#include "server/key/hasher.hpp"

namespace kiln::server {

/// Appends requests to a recording, each once. Thread-safe, and several daemons can share a file.
class Recorder {
 public:
  /// Creates the file, or checks it and goes on with it. Throws Error if it is not a recording.
  explicit Recorder(std::string path);

  [[nodiscard]] bool has(const Digest& identity) const;

  /// Blocks. `kind` is from records.hpp. A fault of the disk is logged, and costs only this record.
  void add(const Digest& identity, char kind, proto::CompileRequest request);

 private:
  void append(const Digest& identity, char kind, proto::CompileRequest request);
  void share_texts(proto::SourceSet& sources);

  std::string path_;
  mutable std::mutex known_mutex_;
  std::unordered_set<Digest, DigestHash> known_;

  std::mutex writing_;
  std::optional<proto::ArchiveHead> written_;  // As this object left it, if the encoder is in step.
  proto::Encoder encoder_;
  std::unordered_map<Digest, proto::ContentsPtr, DigestHash>
      texts_;  // Those that the encoder has seen.
  std::size_t text_bytes_ = 0;
};

}  // namespace kiln::server
