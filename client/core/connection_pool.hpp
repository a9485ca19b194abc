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
  /// A whole Conversation.
  void run(const Address& address, const Exchange& exchange, std::chrono::milliseconds timeout);

  /// One request and its reply.
  proto::Body ask(const Address& address, const proto::Body& request,
                  std::chrono::milliseconds timeout);

 private:
  friend class Conversation;

  Connection take(const Address& address, Deadline deadline);
  void give_back(Connection connection);
  void drop_idle();

  std::mutex mutex_;
  std::vector<Connection> idle_;
};

/// An exchange that is under way. If the daemon goes away, the requests that have had no last reply
/// are sent to its successor. Ending it early closes its connection, which abandons them.
class Conversation {
 public:
  /// All three must outlive it.
  Conversation(ConnectionPool& pool, const Address& address, const Exchange& exchange,
               std::chrono::milliseconds timeout);
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation();

  /// True once every request has had its last reply, and false if `until` comes first. Throws Error
  /// after the timeout.
  bool advance(Deadline until);

 private:
  void ask(std::size_t index);
  void take(proto::Message message);

  ConnectionPool& pool_;
  const Address& address_;
  const Exchange& exchange_;
  std::chrono::milliseconds timeout_;
  Deadline deadline_;
  std::optional<std::chrono::milliseconds> time_left_;  // When `advance` last returned early.
  std::optional<Connection> connection_;
  std::vector<bool> done_;
  std::size_t open_;
  int losses_ = 0;
};

}  // namespace kiln::client
