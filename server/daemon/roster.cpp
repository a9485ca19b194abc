#include "server/daemon/roster.hpp"

#include <algorithm>

#include "server/daemon/guests.hpp"
#include "server/log.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t little = std::size_t{256} * 1024;

bool has_stalled(const Seat& seat, proto::Clock::time_point now) {
  return seat.idle_since < now - std::chrono::seconds(1);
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

bool Seat::has_room_for(std::size_t bytes) const {
  return account->bytes + bytes <= little || account->has_room();
}

Roster::Roster(std::size_t most_connections, std::size_t most_bytes)
    : most_connections_(most_connections),
      everyone_(std::make_shared<Account>(Account{.limit = most_bytes})) {}

bool Roster::make_way_for(Party party) {
  if (seats_.size() < most_connections_ || close_idlest()) return true;

  // Taking from one that has two more evens things out, and cannot go back and forth.
  const std::size_t users_own = connections_of(users_, party.user);
  const std::size_t process_own = connections_of(processes_, party);
  const auto excess = [&](const Seat* seat) {
    const Account& process = *seat->account->parent;
    const bool is_richer = seat->party.user == party.user
                               ? process.connections > process_own + 1
                               : process.parent->connections > users_own + 1;
    return is_richer ? std::pair(process.parent->connections, process.connections)
                     : std::pair<std::size_t, std::size_t>();
  };
  const Seat* const richest = std::ranges::max(seats_, {}, excess);
  if (excess(richest).first == 0) return false;
  log::debug("Closing one of the many connections of process ", richest->party.process);
  richest->close();
  return true;
}

void Roster::add(Seat& seat) {
  const auto open = [](std::shared_ptr<Account>& account, const std::shared_ptr<Account>& parent,
                       std::size_t limit) {
    if (!account) account = std::make_shared<Account>(Account{.parent = parent, .limit = limit});
    ++account->connections;
    return account;
  };
  const std::size_t all = everyone_->limit;
  const auto user =
      open(users_[seat.party.user], everyone_, owns_daemon(seat.party.user) ? all : all / 2);
  open(seat.account, open(processes_[seat.party], user, all / 4), all);
  seats_.insert(&seat);
}

void Roster::remove(Seat& seat) {
  if (seats_.erase(&seat) == 0) return;
  for (Account* each = seat.account.get(); each != everyone_.get(); each = each->parent.get())
    --each->connections;
}

bool Roster::tend() {
  drop_unused(processes_);
  drop_unused(users_);
  const auto now = proto::Clock::now();
  bool any_paused = false;
  // While a request waits for memory, even those that hold little must give it up.
  const bool is_wanted = std::ranges::any_of(
      seats_, [](const Seat* seat) { return seat->paused && !seat->account->has_room(); });
  for (const Seat* seat : seats()) {
    const bool is_in_the_way =
        is_wanted && !seat->paused && seat->account->bytes > 0 && !seat->account->has_room();
    if ((is_in_the_way || !seat->has_room_for(0)) && has_stalled(*seat, now)) {
      log::debug("Closing a stalled connection that holds ", seat->account->bytes, " bytes");
      seat->close();
    } else if (seat->paused) {
      any_paused = true;
      seat->look_again();
    }
  }
  return any_paused;
}

bool Roster::close_idlest() {
  // One that is paused may be waiting for the daemon.
  const auto idlest = std::ranges::min_element(
      seats_, {}, [](const Seat* seat) { return std::pair(seat->paused, seat->idle_since); });
  if (idlest == seats_.end() || (*idlest)->paused || !has_stalled(**idlest, proto::Clock::now()))
    return false;
  (*idlest)->close();
  return true;
}

}  // namespace kiln::server
