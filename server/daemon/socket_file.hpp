#pragma once

#include <string>

#include "proto/os/descriptor.hpp"

namespace kiln::server {

/// The daemon's claim on a socket path. A lock on PATH.lock makes it the only one, so a live
/// daemon's socket is never removed and a dead one's always is.
class SocketFile {
 public:
  /// Listens at `path`, for this user alone. Throws Error if another daemon does.
  explicit SocketFile(std::string path);
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile() { withdraw(); }

  /// The listening socket. Call it once.
  proto::Descriptor take_listener() { return std::move(listener_); }

  /// Removes the socket and lets another daemon take the path.
  void withdraw() noexcept;

 private:
  std::string path_;
  proto::Descriptor lock_;
  proto::Descriptor listener_;
};

}  // namespace kiln::server
