#include "client/core/connection_pool.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace kiln::client {
namespace {

constexpr std::size_t max_idle = 16;
constexpr int max_losses = 5;  // In a row, with no request answered between them.

}  // namespace

Conversation::Conversation(ConnectionPool& pool, const Address& address, const Exchange& exchange,
                           std::chrono::milliseconds timeout)
    : pool_(pool),
      address_(address),
      exchange_(exchange),
      timeout_(timeout),
      deadline_(deadline_after(timeout)),
      done_(exchange.count),
      open_(exchange.count) {}

Conversation::~Conversation() {
  if (connection_) connection_->hang_up();
}

bool Conversation::advance(Deadline until) {
  // With no request, it only sees that there is a daemon.
  if (done_.empty()) pool_.give_back(pool_.take(address_, deadline_));
  // The timeout is for the daemon, and not for a caller who has kept it waiting.
  if (time_left_ && connection_ && connection_->is_awaited())
    deadline_ = deadline_after(*time_left_);
  while (open_ > 0) {
    if (!connection_) {
      connection_ = pool_.take(address_, deadline_);
      for (std::size_t index = 0; index < done_.size(); ++index) {
        if (!done_[index]) ask(index);
      }
    }
    try {
      if (auto message = connection_->receive(std::min(until, deadline_))) {
        take(std::move(*message));
      } else if (until < deadline_) {
        time_left_ = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - until);
        return false;
      } else {
        throw Error(ErrorCode::deadline_exceeded,
                    concat("The daemon did not answer within the timeout of ", timeout_.count(),
                           " ms. Raise the request's timeout, or KILN_TIMEOUT."));
      }
    } catch (const ConnectionLost&) {
      connection_.reset();
      pool_.drop_idle();  // They lead to the same daemon.
      if (++losses_ < max_losses) continue;
      throw Error(ErrorCode::no_daemon, concat("The daemon on ", address_.socket, " went away ",
                                               max_losses, " times during one call. See its log."));
    }
  }
  if (connection_) pool_.give_back(*std::exchange(connection_, std::nullopt));
  return true;
}

// A request's id is its number plus one: 0 marks a complaint about the connection itself.
void Conversation::ask(std::size_t index) {
  connection_.value().send({.id = index + 1, .body = exchange_.request(index)});
}

void Conversation::take(proto::Message message) {
  const std::size_t index = message.id - 1;
  const auto* failure = std::get_if<proto::Failure>(&message.body);
  if (index >= done_.size() || done_[index]) {
    throw Error(ErrorCode::protocol, failure != nullptr
                                         ? failure->message
                                         : "The daemon answered a request that was never made.");
  }
  losses_ = 0;
  if (exchange_.times_each_reply) deadline_ = deadline_after(timeout_);
  if (!exchange_.reply(index, std::move(message.body))) return ask(index);
  done_[index] = true;
  --open_;
}

void ConnectionPool::run(const Address& address, const Exchange& exchange,
                         std::chrono::milliseconds timeout) {
  Conversation(*this, address, exchange, timeout).advance(Deadline::max());
}

void ConnectionPool::give_back(Connection connection) {
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < max_idle) idle_.push_back(std::move(connection));
}

void ConnectionPool::drop_idle() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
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
