#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "server/daemon/settings/guests.hpp"

namespace kiln::server {

/// The daemon's socket in the file system. Daemons change the path only while they hold a lock on
/// PATH.lock, so a live daemon's socket is never removed and a dead one's always is.
class SocketFile {
 public:
  /// Listens at `path`, for this user and `guests`. Throws Error if another daemon does.
  SocketFile(std::string path, Guests guests) : path_(std::move(path)), guests_(std::move(guests)) {
    listen();
  }
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile() { withdraw(); }

  /// Makes the socket anew, as the constructor does.
  void listen();

  /// The listening socket. Call it once for each `listen`.
  Descriptor take_listener() { return std::move(listener_); }

  /// False once the file has been removed or replaced, as by a cleaner of temporary files.
  [[nodiscard]] bool is_in_place() const;

  /// Removes the socket, if it is still this daemon's.
  void withdraw() noexcept;

 private:
  [[nodiscard]] Descriptor lock() const;

  std::string path_;
  Guests guests_;
  Descriptor file_;  // Held open, so that no other file can get its inode number.
  Descriptor listener_;
};

}  // namespace kiln::server
