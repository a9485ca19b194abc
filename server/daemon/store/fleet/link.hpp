#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/daemon/store/fleet/cluster.hpp"

namespace kiln::server {

/// How much longer one request may wait for the server, over all its exchanges.
using TimeBudget = Clock::duration;

/// A daemon's way to the shared cache's servers, which may fail at any time. What several
/// threads ask meanwhile goes out together. After one failure the link is down, and costs its users
/// nothing until it has got through again. Thread-safe.
class Link {
 public:
  /// `settings` must outlive it.
  explicit Link(const SharedSettings& settings);

  /// It takes its time from `time_left`, and the link goes down if that runs out. Nothing if the
  /// link is down, or if the server fails, refuses a command or gives other than `count` values.
  std::optional<Redis::Values> ask(const std::vector<Redis::Command>& commands, std::size_t count,
                                   TimeBudget& time_left);

  /// The same, with a whole timeout.
  std::optional<Redis::Values> ask(const std::vector<Redis::Command>& commands, std::size_t count);

  [[nodiscard]] bool is_down() const { return state_ == State::down; }
  [[nodiscard]] std::uint64_t errors() const { return errors_; }

 private:
  enum class State : std::uint8_t { connecting, up, down };
  struct Question;
  using Questions = std::vector<Question*>;

  void keep_connected(const std::stop_token& stop);
  void converse(Cluster& cluster, const std::stop_token& stop);
  void exchange(Cluster& cluster, const Questions& questions);
  void go_down(std::string_view why);
  void note_refusal(std::string_view text);

  const SharedSettings& settings_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::atomic<State> state_ = State::connecting;
  Questions queued_;
  std::atomic<std::uint64_t> errors_ = 0;
  Clock::time_point last_refusal_;
  std::jthread thread_;
};

}  // namespace kiln::server
