#pragma once

#include <sys/types.h>

#include <stop_token>

namespace kiln::server {

/// Who sent a request.
struct Caller {
  uid_t user = 0;
  bool owns_daemon = false;  ///< The daemon's own user, or root.
  std::stop_token gone;      ///< Requested when the answer is no longer wanted.
};

}  // namespace kiln::server
