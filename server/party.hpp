#pragma once

#include <sys/types.h>

#include <compare>
#include <cstdint>

namespace kiln::server {

/// One client, among whom the daemon shares what it has: first between users, then between each
/// user's processes.
struct Party {
  uid_t user = 0;
  std::int64_t process = 0;  ///< 0 for the daemon itself.

  auto operator<=>(const Party&) const = default;
};

}  // namespace kiln::server
