#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "client/core/connection.hpp"

namespace kiln::client {

/// Some requests, numbered from 0, to be put to the daemon side by side.
struct Exchange {
  std::size_t count = 1;

  /// Makes a request. It is called again for each time that the request has to be sent.
  std::function<proto::Body(std::size_t)> request;

  /// Takes a reply. False asks for the request to be made and sent again.
  std::function<bool(std::size_t, proto::Body)> reply;

  /// Starts the timeout anew at each reply, for work of no known length.
  bool times_each_reply = false;
};

/// Lends each call a connection of its own, so that no thread waits for another's. Thread-safe.
class ConnectionPool {
 public:
  /// Returns when every request has had its last reply. If the daemon goes away meanwhile, those
  /// that have not are sent to its successor. Throws Error after `timeout`; closing the connection
  /// then cancels the compiles.
  void run(const Address& address, const Exchange& exchange, std::chrono::milliseconds timeout);

  /// One request and its reply.
  proto::Body ask(const Address& address, const proto::Body& request,
                  std::chrono::milliseconds timeout);

 private:
  Connection take(const Address& address, Deadline deadline);

  std::mutex mutex_;
  std::vector<Connection> idle_;
};

}  // namespace kiln::client
