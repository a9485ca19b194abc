#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "base/descriptor.hpp"
#include "server/daemon/net/account.hpp"
#include "server/daemon/queue/client_id.hpp"

namespace kiln::server {

/// One connection, as the connection table sees it.
struct ConnectionState {
  ClientId client_id;
  std::shared_ptr<MemoryAccount> account = nullptr;

  /// Since when the next move has been the client's: to ask, to send the rest of a frame or to read
  /// a reply. Never, while it only waits for the daemon.
  Deadline idle_since = Deadline::max();
  bool paused = false;  ///< Its requests are not being read.

  std::function<void()> close = {};
  std::function<void()> drain = {};
  std::function<void()> look_again = {};  ///< Called now and then while it is paused.

  /// Whether a frame of `bytes` may be read. A connection that holds little may always go on, so
  /// small requests are served however many large ones wait.
  [[nodiscard]] bool has_room_for(std::size_t bytes) const;
};

/// Shares the daemon's connections and memory among its clients. When either runs short, it closes
/// the connections that are idle or stalled; libkiln reconnects by itself. For one thread.
class ConnectionTable {
 public:
  ConnectionTable(std::size_t max_connections, std::size_t max_bytes);

  /// Makes sure that `client_id` can have one more connection, if need be at another's cost.
  [[nodiscard]] bool make_way_for(ClientId client_id);

  void add(ConnectionState& connection);
  void remove(ConnectionState& connection);

  /// Frees memory where it is short, and wakes the paused connections. False if there are none.
  bool reclaim();

  /// False if every connection is in use.
  bool close_idlest();

  /// A copy, so that a connection can be closed on the way through.
  [[nodiscard]] std::vector<ConnectionState*> all() const {
    return {connections_.begin(), connections_.end()};
  }
  [[nodiscard]] std::size_t size() const { return connections_.size(); }
  [[nodiscard]] std::size_t bytes() const { return everyone_->bytes; }

 private:
  std::size_t max_connections_;
  std::shared_ptr<MemoryAccount> everyone_;
  std::map<uid_t, std::shared_ptr<MemoryAccount>> users_;
  std::map<ClientId, std::shared_ptr<MemoryAccount>> processes_;
  std::set<ConnectionState*> connections_;
};

}  // namespace kiln::server
