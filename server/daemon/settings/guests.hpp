#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>

#include "server/daemon/queue/client_id.hpp"

namespace kiln::server {

/// Who is at the other end. The kernel gives no id for a process in another container, so each
/// such connection is a client of its own.
std::optional<ClientId> client_on(int connection);

/// Whether `id` is what every user or group looks like that this user namespace does not map.
/// `kind` is "uid" or "gid".
bool stands_for_the_unmapped(id_t id, const std::string& kind);

/// Who is served besides the owners.
struct Guests {
  std::set<uid_t> users;
  std::set<gid_t> groups;

  [[nodiscard]] bool empty() const { return users.empty() && groups.empty(); }

  /// Whether the other end of `connection` is an owner or a guest, by the credentials that the
  /// kernel noted when it connected.
  [[nodiscard]] bool admit(int connection) const;

  /// Lets the owners and the guests connect to the socket at `path`, and nobody else if its file
  /// system has access control lists. False, with `errno` set, on failure.
  [[nodiscard]] bool open_socket(const std::string& path) const;
};

}  // namespace kiln::server
