#include "server/daemon/net/connection_table.hpp"

#include <algorithm>

#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t little = std::size_t{256} * 1024;

bool has_stalled(const ConnectionState& connection, Clock::time_point now) {
  return connection.idle_since < now - std::chrono::seconds(1);
}

template <class Accounts>
std::size_t connections_of(const Accounts& accounts, const typename Accounts::key_type& key) {
  const auto found = accounts.find(key);
  return found != accounts.end() ? found->second->connections : 0;
}

// Seats and charges hold an account too.
void drop_unused(auto& accounts) {
  std::erase_if(accounts, [](const auto& each) { return each.second.use_count() == 1; });
}

}  // namespace

bool ConnectionState::has_room_for(std::size_t bytes) const {
  return account->bytes + bytes <= little || account->has_room();
}

ConnectionTable::ConnectionTable(std::size_t max_connections, std::size_t max_bytes)
    : max_connections_(max_connections),
      everyone_(std::make_shared<MemoryAccount>(MemoryAccount{.limit = max_bytes})) {}

bool ConnectionTable::make_way_for(ClientId client_id) {
  if (connections_.size() < max_connections_ || close_idlest()) return true;

  // Taking from one that has two more evens things out, and cannot go back and forth.
  const std::size_t users_own = connections_of(users_, client_id.user);
  const std::size_t process_own = connections_of(processes_, client_id);
  const auto excess = [&](const ConnectionState* connection) {
    const MemoryAccount& process = *connection->account->parent;
    const bool is_richer = connection->client_id.user == client_id.user
                               ? process.connections > process_own + 1
                               : process.parent->connections > users_own + 1;
    return is_richer ? std::pair(process.parent->connections, process.connections)
                     : std::pair<std::size_t, std::size_t>();
  };
  const ConnectionState* const richest = std::ranges::max(connections_, {}, excess);
  if (excess(richest).first == 0) return false;
  log::debug("Closing one of the many connections of process ", richest->client_id.process);
  richest->close();
  return true;
}

void ConnectionTable::add(ConnectionState& connection) {
  const auto open = [](std::shared_ptr<MemoryAccount>& account,
                       const std::shared_ptr<MemoryAccount>& parent, std::size_t limit) {
    if (!account)
      account = std::make_shared<MemoryAccount>(MemoryAccount{.parent = parent, .limit = limit});
    ++account->connections;
    return account;
  };
  const std::size_t all = everyone_->limit;
  const auto user = open(users_[connection.client_id.user], everyone_,
                         owns_daemon(connection.client_id.user) ? all : all / 2);
  open(connection.account, open(processes_[connection.client_id], user, all / 4), all);
  connections_.insert(&connection);
}

void ConnectionTable::remove(ConnectionState& connection) {
  if (connections_.erase(&connection) == 0) return;
  for (MemoryAccount* each = connection.account.get(); each != everyone_.get();
       each = each->parent.get())
    --each->connections;
}

bool ConnectionTable::reclaim() {
  drop_unused(processes_);
  drop_unused(users_);
  const auto now = Clock::now();
  bool any_paused = false;
  // While a request waits for memory, even those that hold little must give it up.
  const bool is_wanted = std::ranges::any_of(connections_, [](const ConnectionState* connection) {
    return connection->paused && !connection->account->has_room();
  });
  for (const ConnectionState* connection : all()) {
    const bool is_in_the_way = is_wanted && !connection->paused && connection->account->bytes > 0 &&
                               !connection->account->has_room();
    if ((is_in_the_way || !connection->has_room_for(0)) && has_stalled(*connection, now)) {
      log::debug("Closing a stalled connection that holds ", connection->account->bytes, " bytes");
      connection->close();
    } else if (connection->paused) {
      any_paused = true;
      connection->look_again();
    }
  }
  return any_paused;
}

bool ConnectionTable::close_idlest() {
  // One that is paused may be waiting for the daemon.
  const auto idlest =
      std::ranges::min_element(connections_, {}, [](const ConnectionState* connection) {
        return std::pair(connection->paused, connection->idle_since);
      });
  if (idlest == connections_.end() || (*idlest)->paused || !has_stalled(**idlest, Clock::now()))
    return false;
  (*idlest)->close();
  return true;
}

}  // namespace kiln::server
