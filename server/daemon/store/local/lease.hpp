#pragma once

#include <stop_token>
#include <string>
#include <thread>

#include "base/descriptor.hpp"
#include "server/daemon/key/hasher.hpp"

namespace kiln::server {

/// Keeps the daemons that share a cache folder from compiling one key twice. The holder locks the
/// byte of a file that the key's hash picks, and changes a byte there every second. A lock outlasts
/// a holder that is frozen, but that heartbeat does not.
class Lease {
 public:
  /// Waits while a live daemon holds `key` in the file `path`. At `deadline`, on a stop and on any
  /// fault, it returns without the lease.
  Lease(const std::string& path, const Digest& key, const std::stop_token& stop, Deadline deadline);

  /// Whether it gave up at the deadline, on a daemon that is alive.
  [[nodiscard]] bool is_taken() const { return is_taken_; }

 private:
  void beat(const std::stop_token& stop) const;

  Descriptor file_;
  off_t pulse_;  // Where the heartbeat is. Keys can share a place.
  bool is_taken_ = false;
  std::jthread heart_;
};

}  // namespace kiln::server
