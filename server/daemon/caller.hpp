#pragma once

#include <stop_token>

#include "server/party.hpp"

namespace kiln::server {

/// Who sent a request.
struct Caller {
  Party party;
  bool owns_daemon = false;  ///< The daemon's own user, or root.
  std::stop_token gone;      ///< Requested when the answer is no longer wanted.
};

}  // namespace kiln::server
