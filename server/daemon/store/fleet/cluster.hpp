#pragma once

#include <map>
#include <set>
#include <span>

#include "server/daemon/store/fleet/redis.hpp"

namespace kiln::server {

/// The servers of a shared cache: the one that the URL names, and those that a Redis Cluster
/// redirects to. It asks for no map of the cluster, since each key is used only a few times in a
/// row. For one thread.
class Cluster {
 public:
  /// `settings` must outlive it.
  explicit Cluster(const SharedSettings& settings) : settings_(settings) {}

  /// Starts afresh with the URL's server, or else with any that it has met. Throws Redis::Loss.
  void connect();

  /// A reply for each command. A command's keys start at its second word and must share a hash tag.
  /// Those with one tag run in order. Throws Redis::Loss.
  std::vector<Redis::Reply> exchange(std::span<const Redis::Command* const> commands,
                                     Deadline deadline);

 private:
  using Address = std::pair<std::string, int>;

  /// Where one command goes next.
  struct Route {
    std::size_t command = 0;
    Address address;
    bool is_asking = false;  ///< Its key is on the way to that server, which must be told so.
  };

  Redis& connection_to(const Address& address);
  std::optional<Route> redirection(const std::string& refusal, Route route, const std::string& key);

  const SharedSettings& settings_;
  Address first_;  // Gets the keys whose home is not known.
  std::map<Address, Redis> connections_;
  std::map<std::string, Address> homes_;  // By hash tag.
  std::set<Address> met_;
};

}  // namespace kiln::server
