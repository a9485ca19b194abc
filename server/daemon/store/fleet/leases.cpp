#include "server/daemon/store/fleet/leases.hpp"

#include <algorithm>
#include <random>

#include "base/text.hpp"

namespace kiln::server {
namespace {

using namespace std::chrono_literals;

std::string random_token() {
  std::random_device random;
  return concat(random(), '-', random(), '-', random());
}

}  // namespace

Leases::Leases(const SharedSettings& settings, Link& link)
    : settings_(settings),
      link_(link),
      token_(random_token()),
      thread_([this](const std::stop_token& stop) { tend(stop); }) {}

Redis::Command Leases::command_to_take(const std::string& name) const {
  return {"SET", name, token_, "NX", "PX", std::to_string(settings_.lease().count())};
}

std::shared_ptr<void> Leases::hold(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  held_.insert(name);
  has_news_ = true;
  changed_.notify_all();
  return {this, [name](Leases* self) { self->release(name); }};
}

Redis::Command Leases::command_to_end(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  held_.erase(name);
  return {"DEL", name};
}

void Leases::release(const std::string& name) {
  {
    const std::scoped_lock lock(mutex_);
    if (held_.erase(name) == 0) return;
  }
  const auto holder = link_.ask({{"MGET", name}}, 1);
  if (holder && holder->front() == token_) link_.ask({{"DEL", name}}, 1);
}

void Leases::watch(std::string name, Deadline deadline, std::stop_token unwanted,
                   std::function<void()> wake) {
  const std::scoped_lock lock(mutex_);
  watches_.push_back(
      {std::move(name), Clock::now(), deadline, std::move(unwanted), std::move(wake)});
  has_news_ = true;
  changed_.notify_all();
}

void Leases::tend(const std::stop_token& stop) {
  auto last_look = Clock::now();
  auto last_renewal = last_look;
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    const Deadline look_at = next_look(last_look);
    const Deadline renew_at =
        held_.empty() ? Clock::now() + 1h : last_renewal + settings_.lease() / 3;
    changed_.wait_until(lock, stop, std::min(look_at, renew_at),
                        [&] { return std::exchange(has_news_, false); });
    lock.unlock();
    if (Clock::now() >= renew_at) {
      last_renewal = Clock::now();
      renew();
    }
    if (Clock::now() >= look_at) {
      look();
      last_look = Clock::now();
    }
  }
}

// Looking less often as a wait grows keeps a fleet's load low, and lengthens the wait by a quarter
// at most.
Deadline Leases::next_look(Clock::time_point last) const {
  if (watches_.empty()) return Deadline::max();
  const auto after = [&](const Watch& watch) {
    return std::max(last, watch.since) +
           std::clamp<Clock::duration>((last - watch.since) / 4, 25ms, 1s);
  };
  return after(*std::ranges::min_element(watches_, {}, after));
}

// One exchange covers all the leases that this node waits for. A cluster would refuse one command.
void Leases::look() {
  std::unique_lock lock(mutex_);
  std::vector<Redis::Command> commands;
  for (const Watch& watch : watches_) commands.push_back({"MGET", watch.name});
  const std::size_t count = watches_.size();
  lock.unlock();
  const auto holders = link_.ask(commands, count);

  lock.lock();
  auto watch = watches_.begin();  // Others only add to the end.
  for (std::size_t i = 0; i < count; ++i) {
    if (holders && (*holders)[i] && Clock::now() < watch->deadline &&
        !watch->unwanted.stop_requested()) {
      ++watch;
    } else {
      watch->wake();
      watch = watches_.erase(watch);
    }
  }
}

// This does not check whose each lease is by now. Another holder would be renewing it as well.
void Leases::renew() {
  std::vector<Redis::Command> commands;
  {
    const std::scoped_lock lock(mutex_);
    for (const std::string& name : held_)
      commands.push_back({"PEXPIRE", name, std::to_string(settings_.lease().count())});
  }
  if (!commands.empty()) link_.ask(commands, commands.size());
}

}  // namespace kiln::server
