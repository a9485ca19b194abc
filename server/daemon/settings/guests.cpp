#include "server/daemon/settings/guests.hpp"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <vector>

namespace kiln::server {
namespace {

std::vector<gid_t> supplementary_groups(int connection) {
  socklen_t bytes = 0;
  ::getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);  // Fails with the size.
  std::vector<gid_t> groups(bytes / sizeof(gid_t));
  if (::getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes) != 0) return {};
  return groups;
}

// In the kernel's format, which wants the entries in this order.
std::string access_list(const Guests& guests) {
  std::string bytes;
  const auto put = [&](const auto& part) {
    bytes.append(reinterpret_cast<const char*>(&part), sizeof part);
  };
  const auto add = [&](std::uint16_t tag, std::uint16_t rights, id_t id = 0) {
    put(posix_acl_xattr_entry{.e_tag = tag, .e_perm = rights, .e_id = id});
  };
  constexpr std::uint16_t connect = ACL_READ | ACL_WRITE;
  put(posix_acl_xattr_header{.a_version = POSIX_ACL_XATTR_VERSION});
  add(ACL_USER_OBJ, connect);
  for (const uid_t user : guests.users) add(ACL_USER, connect, user);
  add(ACL_GROUP_OBJ, 0);
  for (const gid_t group : guests.groups) add(ACL_GROUP, connect, group);
  add(ACL_MASK, connect);
  add(ACL_OTHER, 0);
  return bytes;
}

}  // namespace

std::optional<ClientId> client_on(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return ClientId{.user = peer.uid,
                  .process = peer.pid != 0 && peer.pid != ::getpid() ? peer.pid : -connection};
}

bool stands_for_the_unmapped(id_t id, const std::string& kind) {
  id_t overflow = 65534;
  std::ifstream("/proc/sys/kernel/overflow" + kind) >> overflow;
  std::uint64_t inside = 0;
  std::uint64_t outside = 0;
  std::uint64_t count = UINT32_MAX;
  std::ifstream("/proc/self/" + kind + "_map") >> inside >> outside >> count;
  return id == overflow && count != UINT32_MAX;
}

bool Guests::admit(int connection) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  const auto is_listed = [&](gid_t group) { return groups.contains(group); };
  return owns_daemon(peer.uid) || users.contains(peer.uid) || is_listed(peer.gid) ||
         std::ranges::any_of(supplementary_groups(connection), is_listed);
}

bool Guests::open_socket(const std::string& path) const {
  if (empty()) return ::chmod(path.c_str(), 0600) == 0;
  const std::string list = access_list(*this);
  // Mode bits cannot name users, so without a list `admit` alone keeps the others out.
  return ::lsetxattr(path.c_str(), "system.posix_acl_access", list.data(), list.size(), 0) == 0 ||
         ::chmod(path.c_str(), 0666) == 0;
}

}  // namespace kiln::server
