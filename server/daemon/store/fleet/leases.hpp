#pragma once

#include <functional>
#include <list>
#include <set>

#include "server/daemon/store/fleet/link.hpp"

namespace kiln::server {

/// Who in the fleet compiles what. A lease is a key on the server that expires unless its holder
/// renews it. Leases only save work: if two nodes come to hold one, both compile. Thread-safe.
class Leases {
 public:
  Leases(const SharedSettings& settings, Link& link);

  /// Gives "OK" if this node got the lease. Then call `hold`.
  [[nodiscard]] Redis::Command command_to_take(const std::string& name) const;

  /// Renews the lease until the result is destroyed, and then gives it up.
  [[nodiscard]] std::shared_ptr<void> hold(const std::string& name);

  /// Gives it up sooner, with a command that the caller sends. That ends anyone's lease.
  [[nodiscard]] Redis::Command command_to_end(const std::string& name);

  /// Calls `wake`, on another thread, once the lease has ended, the link is down or `deadline` has
  /// come.
  void watch(std::string name, Deadline deadline, std::stop_token unwanted,
             std::function<void()> wake);

 private:
  struct Watch {
    std::string name;
    Clock::time_point since;
    Deadline deadline;
    std::stop_token unwanted;
    std::function<void()> wake;
  };

  void tend(const std::stop_token& stop);
  [[nodiscard]] Deadline next_look(Clock::time_point last) const;
  void look();
  void renew();
  void release(const std::string& name);

  const SharedSettings& settings_;
  Link& link_;
  std::string token_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<std::string> held_;
  std::list<Watch> watches_;
  bool has_news_ = false;
  std::jthread thread_;
};

}  // namespace kiln::server
