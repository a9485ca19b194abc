#include "server/daemon/store/fleet/link.hpp"

#include <algorithm>
#include <random>

#include "server/daemon/process/log.hpp"

namespace kiln::server {

using namespace std::chrono_literals;

/// Its asker waits until it is settled.
struct Link::Question {
  enum class Stage : std::uint8_t { queued, sent, settled };

  const std::vector<Redis::Command>& commands;
  std::size_t count;
  Deadline deadline;
  Stage stage = Stage::queued;
  bool was_lost = false;
  std::optional<Redis::Values> answer = {};
};

Link::Link(const SharedSettings& settings)
    : settings_(settings), thread_([this](const std::stop_token& stop) { keep_connected(stop); }) {}

std::optional<Redis::Values> Link::ask(const std::vector<Redis::Command>& commands,
                                       std::size_t count) {
  TimeBudget time_left = settings_.timeout;
  return ask(commands, count, time_left);
}

std::optional<Redis::Values> Link::ask(const std::vector<Redis::Command>& commands,
                                       std::size_t count, TimeBudget& time_left) {
  using enum Question::Stage;
  Question question{commands, count, Clock::now() + time_left};
  std::unique_lock lock(mutex_);
  if (is_down()) return std::nullopt;
  queued_.push_back(&question);
  changed_.notify_all();
  while (question.stage != settled) {
    if (question.stage == sent) {
      changed_.wait(lock);  // The connection minds the deadline.
    } else if (!changed_.wait_until(lock, question.deadline,
                                    [&] { return question.stage != queued; })) {
      go_down("it did not answer in time");
    }
  }
  // The link may be up again by this request's next exchange, which must not bring it down at once.
  time_left = std::max<TimeBudget>(question.deadline - Clock::now(), settings_.timeout / 10);
  return std::move(question.answer);
}

void Link::keep_connected(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds longest_pause = 30s;
  std::minstd_rand random(std::random_device{}());
  std::chrono::milliseconds pause = 1s;
  Cluster cluster(settings_);
  while (!stop.stop_requested()) {
    try {
      cluster.connect();
      const auto since = Clock::now();
      if (state_.exchange(State::up) != State::up)
        log::info("The shared cache at ", settings_.url.shown(), " is up");
      converse(cluster, stop);
      // A server that lets one in and then fails has not recovered.
      if (Clock::now() - since > longest_pause) pause = 1s;
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      go_down(error.what());
    }
    if (!is_down()) continue;

    // At random, so that a fleet does not come back all at once.
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, pause / 2 + pause * static_cast<int>(random() % 100) / 200,
                      [] { return false; });
    pause = std::min(2 * pause, longest_pause);
  }
}

// Until the connection is lost or the link goes down.
void Link::converse(Cluster& cluster, const std::stop_token& stop) {
  using enum Question::Stage;
  std::unique_lock lock(mutex_);
  std::optional<std::string> loss;
  while (!loss && changed_.wait(lock, stop, [&] { return !queued_.empty() || is_down(); }) &&
         !is_down()) {
    const Questions questions = std::exchange(queued_, {});
    for (Question* question : questions) question->stage = sent;
    lock.unlock();
    try {
      exchange(cluster, questions);
    } catch (const std::exception& error) {
      loss = error.what();
    }
    lock.lock();

    // Servers and proxies close connections that are idle, so one loss is no outage.
    bool is_outage = false;
    for (Question* question : questions) {
      const bool is_lost = loss && !question->answer;
      question->stage = is_lost ? queued : settled;
      if (!is_lost) continue;
      queued_.push_back(question);
      is_outage = is_outage || is_down() || std::exchange(question->was_lost, true) ||
                  Clock::now() >= question->deadline;
    }
    if (is_outage) go_down(*loss);
    changed_.notify_all();
  }
}

void Link::exchange(Cluster& cluster, const Questions& questions) {
  std::vector<const Redis::Command*> commands;
  for (const Question* question : questions) {
    for (const Redis::Command& command : question->commands) commands.push_back(&command);
  }
  std::vector<Redis::Reply> replies =
      cluster.exchange(commands, std::ranges::min(questions, {}, &Question::deadline)->deadline);

  auto reply = replies.begin();
  for (Question* question : questions) {
    Redis::Reply all;
    for (const auto end = reply + std::ssize(question->commands); reply != end; ++reply) {
      std::ranges::move(reply->values, std::back_inserter(all.values));
      if (all.refusal.empty()) all.refusal = reply->refusal;
    }
    if (!all.refusal.empty()) {
      note_refusal(all.refusal);
    } else if (all.values.size() == question->count) {
      question->answer = std::move(all.values);
    } else {
      throw Redis::Loss("it does not answer as Redis does");
    }
  }
}

void Link::go_down(std::string_view why) {
  for (Question* question : std::exchange(queued_, {})) question->stage = Question::Stage::settled;
  changed_.notify_all();
  if (state_.exchange(State::down) == State::down) return;
  ++errors_;
  log::warn("The shared cache at ", settings_.url.shown(),
            " is down, so this node compiles by itself: ", why);
}

void Link::note_refusal(std::string_view text) {
  if (errors_++ > 0 && Clock::now() < last_refusal_ + 1min) return;
  last_refusal_ = Clock::now();
  log::warn("The shared cache at ", settings_.url.shown(),
            " refused a command: ", text.substr(0, 200));
}

}  // namespace kiln::server
