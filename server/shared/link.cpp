#include "server/shared/link.hpp"

#include <random>

#include "server/log.hpp"

namespace kiln::server {

using proto::Clock;
using namespace std::chrono_literals;

Link::Link(const SharedSettings& settings)
    : settings_(settings), thread_([this](const std::stop_token& stop) { keep_connected(stop); }) {}

std::optional<Redis::Values> Link::ask(const std::vector<Redis::Command>& commands,
                                       std::size_t count) {
  const proto::Deadline deadline = Clock::now() + settings_.timeout;
  std::unique_lock lock(mutex_);
  for (bool first = true;; first = false) {
    // If another thread has the connection, that one will find out whether the server is there.
    if (!changed_.wait_until(lock, deadline, [&] { return idle_ || is_down(); }) &&
        wants_connection_)
      go_down("it did not answer in time");
    if (!idle_) return std::nullopt;

    std::optional<Redis> connection = std::exchange(idle_, std::nullopt);
    std::optional<Redis::Values> values;
    lock.unlock();
    try {
      values = connection->exchange(commands, Clock::now() + settings_.timeout);
      if (values->size() != count) throw Redis::Loss("it does not answer as Redis does");
      lock.lock();
    } catch (const Redis::Refusal& refusal) {
      lock.lock();
      note_refusal(refusal.what());
    } catch (const Redis::Loss& loss) {
      lock.lock();
      // Servers and proxies close connections that are idle, which is no outage.
      if (!first || Clock::now() >= deadline) {
        go_down(loss.what());
        return std::nullopt;
      }
      wants_connection_ = true;
      changed_.notify_all();
      continue;
    }
    if (!is_down()) idle_ = std::move(connection);
    changed_.notify_all();
    return values;
  }
}

void Link::keep_connected(const std::stop_token& stop) {
  std::minstd_rand random(std::random_device{}());
  std::chrono::milliseconds pause = 1s;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return wants_connection_; })) {
    if (is_down()) {
      // At random, so that a fleet does not come back all at once.
      changed_.wait_for(lock, stop, pause / 2 + pause * static_cast<int>(random() % 100) / 200,
                        [] { return false; });
      pause = std::min<std::chrono::milliseconds>(2 * pause, 30s);
    }
    if (stop.stop_requested()) return;

    lock.unlock();
    try {
      Redis connection(settings_);
      lock.lock();
      idle_ = std::move(connection);
    } catch (const std::exception& error) {
      lock.lock();
      go_down(error.what());
      continue;
    }
    if (state_.exchange(State::up) != State::up)
      log::info("The shared cache at ", settings_.url.shown(), " is up");
    wants_connection_ = false;
    pause = 1s;
    changed_.notify_all();
  }
}

void Link::go_down(std::string_view why) {
  if (state_.exchange(State::down) == State::down) return;
  ++errors_;
  log::warn("The shared cache at ", settings_.url.shown(),
            " is down, so this node compiles by itself: ", why);
  idle_.reset();
  wants_connection_ = true;
  changed_.notify_all();
}

void Link::note_refusal(std::string_view text) {
  if (errors_++ > 0 && Clock::now() < last_refusal_ + 1min) return;
  last_refusal_ = Clock::now();
  log::warn("The shared cache at ", settings_.url.shown(),
            " refused a command: ", text.substr(0, 200));
}

}  // namespace kiln::server
