#pragma once

#include <optional>
#include <span>
#include <stop_token>

#include "base/descriptor.hpp"
#include "proto/worker/orders_generated.h"
#include "server/daemon/queue/work_queue.hpp"
#include "server/daemon/workers/limits.hpp"
#include "server/daemon/workers/memory_budget.hpp"

namespace kiln::server {

/// Thrown when a worker is lost together with its worker server, through no fault of the request.
struct ForkServerLost : std::exception {};

/// One process that will run one compile. Destroying this kills it, and what it has started.
class Worker {
 public:
  /// Asks the worker server at `control` for a worker, without waiting for it. Throws
  /// ForkServerLost.
  explicit Worker(int control);

  /// False if the process has died while it waited for an order.
  [[nodiscard]] bool is_alive() const;

  /// Blocks until the compile ends. `files` are the descriptors that go with the order. Throws
  /// Error if the compile crashes or passes a limit; the process is gone by then. Also throws
  /// PreemptedForMemory. `deadline` is where the request's time limit ends.
  orders::ReportT run(const orders::OrderT& order, std::span<const int> files,
                      const CompileLimits& limits, MemoryBudget& budget, Deadline deadline,
                      const std::stop_token& stop) &&;

 private:
  std::string await_report(const orders::OrderT& order, const CompileLimits& limits,
                           MemoryBudget& budget, Deadline deadline, const std::stop_token& stop);
  std::optional<int> read_status(Deadline deadline);
  std::optional<int> kill();

  Descriptor socket_;
  Descriptor status_socket_;
  int pid_ = 0;
};

}  // namespace kiln::server
