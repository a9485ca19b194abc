#pragma once

#include <unordered_map>

#include <kiln/error.hpp>

#include "base/descriptor.hpp"
#include "server/daemon/key/hasher.hpp"

namespace kiln::server {

/// The compiles that lately crashed or passed a limit. Once may be the machine's fault, so the next
/// try is free. From the second time on there is a pause, which doubles from a second up to a
/// minute, so that clients that retry in a loop do not keep the workers dying. For one thread.
class Backoff {
 public:
  /// Throws the last Error again while the pause for `key` lasts.
  void require_no_pause(const Digest& key, Clock::time_point now) const;

  void note(const Digest& key, const Error& error, Clock::time_point now);
  void forget(const Digest& key) { failures_.erase(key); }

 private:
  struct Failure {
    ErrorCode code = ErrorCode::internal;
    std::string message;
    unsigned count = 0;
    Clock::time_point until;
  };

  std::unordered_map<Digest, Failure, DigestHash> failures_;
};

}  // namespace kiln::server
