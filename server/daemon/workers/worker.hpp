#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "base/descriptor.hpp"
#include "proto/worker/channel.hpp"
#include "server/daemon/queue/work_queue.hpp"
#include "server/daemon/workers/limits.hpp"
#include "server/daemon/workers/memory_budget.hpp"

namespace kiln::server {

/// Thrown when a worker is lost together with its fork server, through no fault of the request.
struct ForkServerLost : std::exception {};

/// Thrown when the fork of a paused worker does not come to life, or is killed. Only a compile in a
/// new worker can tell whether the request is at fault.
struct ForkLost : std::exception {};

/// Thrown when an order cannot follow from a paused compile. The worker is gone.
struct Declined : std::exception {};

/// One process that will run one compile, or some stages of it. Destroying this kills it, and what
/// it has started, but not its forks.
class Worker {
 public:
  using Control = std::shared_ptr<const Descriptor>;

  /// Asks the fork server at `control` for a worker, without waiting for it. Throws ForkServerLost.
  explicit Worker(const Control& control) : Worker(control, -1, proto::Command::fork) {}

  /// The same for a copy of this worker, which must be paused. Any thread can ask. Throws
  /// ForkLost instead.
  [[nodiscard]] Worker fork() const;

  /// A copy that will only ever be forked, while this one goes on. It waits for that to exist.
  [[nodiscard]] Worker leave_fork() const;

  /// False if the process has died while it waited for an order.
  [[nodiscard]] bool is_alive() const;

  /// The resident memory of one that has had an order, or comes from `leave_fork`.
  [[nodiscard]] std::uint64_t memory() const;

  /// Whether one that waits for an order holds at most `bytes`, and has run for at most `time`. It
  /// does not block.
  [[nodiscard]] bool waits_within(std::uint64_t bytes, Clock::duration time);

  /// Blocks until the worker has carried out `order`, with the source pack `headers`. Throws Error
  /// if the compile crashes or passes a limit; the process is gone by then. Also throws Declined,
  /// ForkLost, ForkServerLost and PreemptedForMemory. `deadline` is where the request's time limit
  /// ends. `meanwhile` is called once the worker is under way.
  orders::ReportT run(const orders::OrderT& order, int headers, const CompileLimits& limits,
                      MemoryBudget& budget, Deadline deadline, const std::stop_token& stop,
                      const std::function<void()>& meanwhile = {});

 private:
  Worker(const Control& control, int parent_line, proto::Command command);

  [[noreturn]] void throw_lost() const;
  void await_birth();

  std::string await_report(int socket, const orders::OrderT& order, const CompileLimits& limits,
                           MemoryBudget& budget, Deadline deadline, const std::stop_token& stop);
  std::optional<int> kill();

  std::weak_ptr<const Descriptor> control_;
  Descriptor line_;
  Descriptor status_socket_;
  Deadline birth_due_;
  bool is_fork_;
  int pid_ = 0;
};

}  // namespace kiln::server
