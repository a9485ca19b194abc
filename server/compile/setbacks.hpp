#pragma once

#include <unordered_map>

#include <kiln/error.hpp>

#include "proto/os/descriptor.hpp"
#include "server/key/hasher.hpp"

namespace kiln::server {

/// The compiles that lately crashed or passed a limit. Once may be the machine's fault, so the next
/// try is free. From the second time on there is a pause, which doubles from a second up to a
/// minute, so that clients that retry in a loop do not keep the workers dying. For one thread.
class Setbacks {
 public:
  /// Throws the last Error again while the pause for `key` lasts.
  void require_no_pause(const Digest& key, proto::Clock::time_point now) const;

  void note(const Digest& key, const Error& error, proto::Clock::time_point now);
  void forget(const Digest& key) { setbacks_.erase(key); }

 private:
  struct Setback {
    ErrorCode code = ErrorCode::internal;
    std::string message;
    unsigned count = 0;
    proto::Clock::time_point until;
  };

  std::unordered_map<Digest, Setback, DigestHash> setbacks_;
};

}  // namespace kiln::server
