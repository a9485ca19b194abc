#include "client/core/connection_pool.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln::client {
namespace {

constexpr std::size_t max_idle = 16;
constexpr int max_losses = 5;  // In a row, with no request answered between them.

// A request's id is its number plus one: 0 marks a complaint about the connection itself.
// False if the deadline passes.
bool converse(Connection& connection, const Exchange& exchange, std::vector<bool>& done,
              int& losses, std::chrono::milliseconds timeout, Deadline& deadline) {
  const auto ask = [&](std::size_t index) {
    connection.send({.id = index + 1, .body = exchange.request(index)});
  };
  std::size_t open = 0;
  for (std::size_t index = 0; index < done.size(); ++index) {
    if (done[index]) continue;
    ask(index);
    ++open;
  }

  while (open > 0) {
    auto message = connection.receive(deadline);
    if (!message) return false;
    const std::size_t index = message->id - 1;
    const auto* failure = std::get_if<proto::Failure>(&message->body);
    if (index >= done.size() || done[index]) {
      throw Error(ErrorCode::protocol, failure != nullptr
                                           ? failure->message
                                           : "The daemon answered a request that was never made.");
    }
    losses = 0;
    if (exchange.times_each_reply) deadline = deadline_after(timeout);
    if (exchange.reply(index, std::move(message->body))) {
      done[index] = true;
      --open;
    } else {
      ask(index);
    }
  }
  return true;
}

}  // namespace

void ConnectionPool::run(const Address& address, const Exchange& exchange,
                         std::chrono::milliseconds timeout) {
  Deadline deadline = deadline_after(timeout);
  std::vector<bool> done(exchange.count);
  for (int losses = 0; losses < max_losses; ++losses) {
    Connection connection = take(address, deadline);
    try {
      if (!converse(connection, exchange, done, losses, timeout, deadline)) {
        throw Error(ErrorCode::deadline_exceeded,
                    concat("The daemon did not answer within the timeout of ", timeout.count(),
                           " ms. Raise the request's timeout, or KILN_TIMEOUT."));
      }
      const std::scoped_lock lock(mutex_);
      if (idle_.size() < max_idle) idle_.push_back(std::move(connection));
      return;
    } catch (const ConnectionLost&) {
      const std::scoped_lock lock(mutex_);
      idle_.clear();  // They lead to the same daemon.
    } catch (...) {
      connection.hang_up();
      throw;
    }
  }
  throw Error(ErrorCode::no_daemon, concat("The daemon on ", address.socket, " went away ",
                                           max_losses, " times during one call. See its log."));
}

proto::Body ConnectionPool::ask(const Address& address, const proto::Body& request,
                                std::chrono::milliseconds timeout) {
  proto::Body answer;
  const auto keep = [&](std::size_t /*index*/, proto::Body body) {
    answer = std::move(body);
    return true;
  };
  run(address, {.request = [&](std::size_t /*index*/) { return request; }, .reply = keep}, timeout);
  return answer;
}

Connection ConnectionPool::take(const Address& address, Deadline deadline) {
  {
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty()) {
      Connection connection = std::move(idle_.back());
      idle_.pop_back();
      return connection;
    }
  }
  return Connection::open(address, deadline, /*may_hurry=*/true);
}

}  // namespace kiln::client
