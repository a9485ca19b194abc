#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <compare>
#include <cstdint>

namespace kiln::server {

/// One client, among whom the daemon shares what it has: first between users, then between each
/// user's processes.
struct ClientId {
  uid_t user = 0;
  std::int64_t process = 0;  ///< 0 for the daemon itself.

  auto operator<=>(const ClientId&) const = default;
};

/// Whether `user` may stop the daemon and change its cache: the daemon's own user, or root.
inline bool owns_daemon(uid_t user) {
  return user == ::geteuid() || user == 0;
}

}  // namespace kiln::server
