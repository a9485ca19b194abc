#pragma once

#include <optional>
#include <stop_token>

#include "proto/os/descriptor.hpp"
#include "server/compile/limits.hpp"
#include "server/compile/memory_budget.hpp"
#include "server/work_queue.hpp"
#include "server/worker/orders_generated.h"

namespace kiln::server {

/// Thrown when a fork is lost together with its zygote, through no fault of the request.
struct ZygoteLost : std::exception {};

/// One process that will run one compile. Destroying this kills it, and what it has started.
class Fork {
 public:
  /// Asks the zygote at `control` for a fork, without waiting for it. Throws ZygoteLost.
  explicit Fork(int control);

  /// False if the process has died while it waited for an order.
  [[nodiscard]] bool is_alive() const;

  /// Blocks until the compile ends. `header` is a precompiled header's descriptor, or -1. Throws
  /// Error if the compile crashes or passes a limit; the process is gone by then. Also throws
  /// CrowdedOut. `deadline` is where the request's time limit ends.
  orders::ReportT run(const orders::OrderT& order, int header, const CompileLimits& limits,
                      MemoryBudget& budget, proto::Deadline deadline,
                      const std::stop_token& stop) &&;

 private:
  std::string await_report(const orders::OrderT& order, const CompileLimits& limits,
                           MemoryBudget& budget, proto::Deadline deadline,
                           const std::stop_token& stop);
  std::optional<int> read_leash(proto::Deadline deadline);
  std::optional<int> kill();

  proto::Descriptor line_;
  proto::Descriptor leash_;
  int pid_ = 0;
};

}  // namespace kiln::server
