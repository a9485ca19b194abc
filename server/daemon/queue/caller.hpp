#pragma once

#include <stop_token>

#include "server/daemon/queue/client_id.hpp"

namespace kiln::server {

/// Who sent a request.
struct Caller {
  ClientId client_id;
  bool owns_daemon = false;  ///< The daemon's own user, or root.
  std::stop_token gone;      ///< Requested when the answer is no longer wanted.
};

}  // namespace kiln::server
