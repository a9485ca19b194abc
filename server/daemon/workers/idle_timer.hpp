#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace kiln::server {

/// Calls a function each time that work has ended and none has begun for a while. Thread-safe.
class IdleTimer {
 public:
  /// Counts as work while it lives. None can begin while the function runs.
  class Busy {
   public:
    explicit Busy(IdleTimer& timer);
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy();

   private:
    IdleTimer& timer_;
  };

  /// With a `timeout` of 0, it never calls.
  IdleTimer(std::chrono::milliseconds timeout, std::function<void()> on_idle);

 private:
  void watch(const std::stop_token& stop);

  std::chrono::milliseconds timeout_;
  std::function<void()> on_idle_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  int busy_ = 0;
  std::optional<std::chrono::steady_clock::time_point> due_;
  std::jthread thread_;
};

}  // namespace kiln::server
