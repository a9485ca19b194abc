#pragma once

#include <kiln/facts.hpp>

#include "server/daemon/metrics/listener.hpp"
#include "server/daemon/queue/async.hpp"

namespace kiln::server {

/// What the daemon tells those who watch it.
struct HealthChecks {
  std::function<Async<Stats>()> stats;
  std::function<std::string()> why_not_ready;  ///< Empty if it is.
};

/// Answers GET and HEAD for /metrics, /healthz and /readyz, for as long as `io` runs.
void serve_monitors(asio::io_context& io, Listener listener, HealthChecks checks);

}  // namespace kiln::server
