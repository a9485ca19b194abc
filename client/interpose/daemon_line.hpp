#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "client/core/connection.hpp"

namespace kiln::interpose {

/// A process's connections to the daemon, for a caller that can do without it. A daemon that is
/// absent, frozen or busy makes the process wait once, for under two seconds. Thread-safe.
class DaemonLine {
 public:
  /// Throws Error if the caller should compile for itself.
  proto::Body ask(proto::Body request);

  /// Throws what `ask` would throw at once, so that the caller need not gather its files.
  void require_hope();

 private:
  struct Line {
    client::Connection connection;
    std::uint64_t inode = 0;
  };

  std::optional<Line> take_idle();
  Line open();
  proto::Body converse(Line line, const proto::Body& request);
  [[noreturn]] void give_up(const Error& error);

  std::mutex mutex_;
  std::vector<Line> idle_;
  std::optional<Error> trouble_;  // Once it is set, this process waits for no daemon again.
  Deadline next_try_;
  bool was_busy_ = false;
};

}  // namespace kiln::interpose
