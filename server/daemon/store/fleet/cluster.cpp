#include "server/daemon/store/fleet/cluster.hpp"

#include <charconv>
#include <utility>

#include "base/text.hpp"

namespace kiln::server {
namespace {

constexpr int max_redirections = 3;
constexpr std::size_t max_homes = 4096;
constexpr std::size_t max_met = 8;

// Keys that end in the same braces live on one server.
std::string hash_tag_of(const std::string& key) {
  const std::size_t brace = key.rfind('{');
  return brace == std::string::npos ? key : key.substr(brace);
}

}  // namespace

void Cluster::connect() {
  connections_.clear();
  homes_.clear();
  try {
    connection_to(first_ = {settings_.url.host, settings_.url.port});
  } catch (const Redis::Loss&) {
    for (const Address& address : met_) {
      try {
        connection_to(first_ = address);
        return;
      } catch (const Redis::Loss&) {
        continue;  // The failure of the URL's server is the one to report.
      }
    }
    throw;
  }
}

std::vector<Redis::Reply> Cluster::exchange(std::span<const Redis::Command* const> commands,
                                            Deadline deadline) {
  std::vector<Route> routes;
  for (const Redis::Command* command : commands) {
    const auto home = homes_.find(hash_tag_of(command->at(1)));
    routes.push_back({routes.size(), home != homes_.end() ? home->second : first_});
  }

  std::vector<Redis::Reply> replies(commands.size());
  for (int round = 0; round <= max_redirections && !routes.empty(); ++round) {
    for (const Route& route : routes) {
      Redis& connection = connection_to(route.address);
      if (route.is_asking) connection.queue({"ASKING"}, deadline);
      connection.queue(*commands[route.command], deadline);
    }
    for (auto& [address, connection] : connections_) connection.flush(deadline);

    for (const Route& route : std::exchange(routes, {})) {
      Redis& connection = connection_to(route.address);
      if (route.is_asking) connection.receive(deadline);
      const Redis::Reply& reply = replies[route.command] = connection.receive(deadline);
      if (auto next = redirection(reply.refusal, route, commands[route.command]->at(1)))
        routes.push_back(std::move(*next));
    }
  }
  return replies;
}

Redis& Cluster::connection_to(const Address& address) {
  return connections_.try_emplace(address, settings_, address.first, address.second).first->second;
}

// "MOVED 3999 10.0.0.7:6379", or the same with ASK. With no host, it is the same one.
std::optional<Cluster::Route> Cluster::redirection(const std::string& refusal, Route route,
                                                   const std::string& key) {
  const std::vector<std::string> words = split(refusal, ' ');
  if (words.size() != 3 || (words[0] != "MOVED" && words[0] != "ASK")) return std::nullopt;
  const std::string_view place = words[2];
  const std::size_t colon = place.rfind(':');
  std::uint16_t port = 0;
  if (colon != std::string_view::npos)
    std::from_chars(place.begin() + colon + 1, place.end(), port);
  if (port == 0) return std::nullopt;

  if (colon > 0) route.address.first = place.substr(0, colon);
  route.address.second = port;
  route.is_asking = words[0] == "ASK";
  if (homes_.size() >= max_homes) homes_.clear();
  if (!route.is_asking) homes_[hash_tag_of(key)] = route.address;
  if (met_.size() >= max_met && !met_.contains(route.address)) met_.erase(met_.begin());
  met_.insert(route.address);
  return route;
}

}  // namespace kiln::server
