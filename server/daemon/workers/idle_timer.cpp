#include "server/daemon/workers/idle_timer.hpp"

namespace kiln::server {

IdleTimer::Busy::Busy(IdleTimer& timer) : timer_(timer) {
  const std::scoped_lock lock(timer_.mutex_);
  ++timer_.busy_;
  timer_.due_.reset();
}

IdleTimer::Busy::~Busy() {
  const std::scoped_lock lock(timer_.mutex_);
  if (--timer_.busy_ > 0) return;
  timer_.due_ = std::chrono::steady_clock::now() + timer_.timeout_;
  timer_.changed_.notify_one();
}

IdleTimer::IdleTimer(std::chrono::milliseconds timeout, std::function<void()> on_idle)
    : timeout_(timeout), on_idle_(std::move(on_idle)) {
  if (timeout.count() > 0)
    thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void IdleTimer::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return due_.has_value(); }) && !stop.stop_requested()) {
    const auto due = due_.value_or(std::chrono::steady_clock::now());
    if (changed_.wait_until(lock, stop, due, [&] { return due_ != due; })) continue;
    if (stop.stop_requested()) return;
    due_.reset();
    on_idle_();
  }
}

}  // namespace kiln::server
