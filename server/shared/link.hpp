#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/shared/redis.hpp"

namespace kiln::server {

/// A daemon's one connection to the shared cache's server, which may fail at any time. After one
/// failure the link is down, and costs its users nothing until a thread of its own has got through
/// again. Thread-safe.
class Link {
 public:
  /// `settings` must outlive it.
  explicit Link(const SharedSettings& settings);

  /// It may wait one timeout for its turn, and the server gets one. Nothing if the link is down, or
  /// if the server fails, refuses a command or gives other than `count` values.
  std::optional<Redis::Values> ask(const std::vector<Redis::Command>& commands, std::size_t count);

  [[nodiscard]] bool is_down() const { return state_ == State::down; }
  [[nodiscard]] std::uint64_t errors() const { return errors_; }

 private:
  enum class State : std::uint8_t { connecting, up, down };

  void keep_connected(const std::stop_token& stop);
  void go_down(std::string_view why);
  void note_refusal(std::string_view text);

  const SharedSettings& settings_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::atomic<State> state_ = State::connecting;
  std::optional<Redis> idle_;  // Whoever uses the connection takes it from here.
  bool wants_connection_ = true;
  std::atomic<std::uint64_t> errors_ = 0;
  proto::Clock::time_point last_refusal_;
  std::jthread thread_;
};

}  // namespace kiln::server
