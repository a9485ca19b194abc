#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "proto/os/descriptor.hpp"
#include "server/daemon/account.hpp"
#include "server/party.hpp"

namespace kiln::server {

/// One connection, as the roster sees it.
struct Seat {
  Party party;
  std::shared_ptr<Account> account = nullptr;

  /// Since when the next move has been the client's: to ask, to send the rest of a frame or to read
  /// a reply. Never, while it only waits for the daemon.
  proto::Deadline idle_since = proto::Deadline::max();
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
class Roster {
 public:
  Roster(std::size_t most_connections, std::size_t most_bytes);

  /// Makes sure that `party` can have one more connection, if need be at another's cost.
  [[nodiscard]] bool make_way_for(Party party);

  void add(Seat& seat);
  void remove(Seat& seat);

  /// Frees memory where it is short, and wakes the paused connections. False if there are none.
  bool tend();

  /// False if every connection is in use.
  bool close_idlest();

  /// A copy, so that a seat can be closed on the way through.
  [[nodiscard]] std::vector<Seat*> seats() const { return {seats_.begin(), seats_.end()}; }
  [[nodiscard]] std::size_t size() const { return seats_.size(); }
  [[nodiscard]] std::size_t bytes() const { return everyone_->bytes; }

 private:
  std::size_t most_connections_;
  std::shared_ptr<Account> everyone_;
  std::map<uid_t, std::shared_ptr<Account>> users_;
  std::map<Party, std::shared_ptr<Account>> processes_;
  std::set<Seat*> seats_;
};

}  // namespace kiln::server
