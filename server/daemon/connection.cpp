#include "server/daemon/connection.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/write.hpp>

#include "server/daemon/guests.hpp"
#include "server/daemon/service.hpp"

namespace kiln::server {
namespace {

// Past this the daemon stops reading, so a client that never reads costs bounded memory.
constexpr std::size_t most_unanswered = 256;
constexpr std::size_t most_open_ahead = 1024;

bool asks_ahead(const proto::Message& message) {
  const auto* request = std::get_if<proto::CompileRequest>(&message.body);
  return request != nullptr && request->ahead;
}

}  // namespace

Connection::Connection(Socket socket, uid_t user, Host& host)
    : socket_(std::move(socket)),
      user_(user),
      owns_daemon_(owns_daemon(user)),
      host_(host),
      progress_(host.io) {}

Async<> Connection::run() {
  asio::co_spawn(host_.io, write_replies(shared_from_this()), asio::detached);
  try {
    co_await read_requests();
  } catch (const std::exception& error) {
    log::warn("Closing a connection: ", error.what());
    ++unanswered_;
    reply(0, proto::Failure{ErrorCode::protocol, error.what()});
    drain();
  }
  while (socket_.is_open()) co_await progress_.wait();
}

void Connection::drain() {
  draining_ = true;
  progress_.notify_all();
}

void Connection::close() {
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
  closed_.request_stop();
  progress_.notify_all();
}

Async<> Connection::read_requests() {
  while (socket_.is_open()) {
    if (unanswered_ >= most_unanswered) {
      co_await progress_.wait();
    } else if (const auto payload = frames_.next()) {
      // While draining, reading goes on only to notice the client leaving.
      if (!draining_) receive(decoder_.message(*payload));
    } else {
      const std::span<char> room = frames_.room();
      boost::system::error_code ended;
      frames_.commit(
          co_await socket_.async_read_some(asio::buffer(room.data(), room.size()),
                                           asio::redirect_error(asio::use_awaitable, ended)));
      if (ended) close();
    }
  }
}

// Writes what `reply` could not write at once.
Async<> Connection::write_replies(std::shared_ptr<Connection> /*self*/) {
  while (socket_.is_open() && (!draining_ || unanswered_ > 0)) {
    if (unsent_.empty() && replies_.empty()) {
      co_await progress_.wait();
      continue;
    }
    if (unsent_.empty()) {
      unsent_ = encode(replies_.front());
      replies_.pop_front();
    }
    boost::system::error_code failed;
    co_await asio::async_write(socket_, asio::buffer(unsent_),
                               asio::redirect_error(asio::use_awaitable, failed));
    if (failed) break;
    unsent_ = std::string();
    note_answered();
  }
  close();
}

std::string Connection::encode(const proto::Message& message) try {
  return encoder_.frame(message);
} catch (const Error& error) {
  return encoder_.frame({.id = message.id, .body = proto::Failure{error.code(), error.what()}});
}

void Connection::note_answered() {
  if (unanswered_-- == most_unanswered || draining_) progress_.notify_all();
}

void Connection::receive(proto::Message message) {
  ++unanswered_;
  const proto::Pong pong{.pid = static_cast<std::uint32_t>(::getpid())};
  if (!greeted_) {
    reply(message.id, greet(message.body));
    if (!greeted_) drain();
  } else if (std::holds_alternative<proto::Ping>(message.body)) {
    reply(message.id, pong);
  } else if (std::holds_alternative<proto::Stop>(message.body)) {
    stop_daemon(message.id, pong);
  } else {
    if (asks_ahead(message)) {
      reply(message.id, pong);
      if (open_ahead_ == most_open_ahead) return;  // It is only a hint.
      ++open_ahead_;
    }
    ++host_.requests_open;
    asio::co_spawn(host_.io, answer(shared_from_this(), std::move(message)), asio::detached);
  }
}

void Connection::stop_daemon(std::uint64_t id, const proto::Pong& pong) {
  if (!owns_daemon_) {
    log::warn("Refused to stop for user ", user_);
    reply(id, proto::Failure{ErrorCode::permission_denied,
                             proto::concat("The daemon belongs to user ", ::geteuid(),
                                           ". Only that user or root can stop it.")});
    return;
  }
  reply(id, pong);
  host_.stop(socket_);
}

Async<> Connection::answer(std::shared_ptr<Connection> /*self*/, proto::Message request) {
  const Caller caller{.user = user_, .owns_daemon = owns_daemon_, .gone = closed_.get_token()};
  const bool ahead = asks_ahead(request);
  proto::Body body = co_await host_.service.answer(std::move(request.body), caller);
  if (ahead) {
    --open_ahead_;
  } else {
    reply(request.id, std::move(body));
  }
  --host_.requests_open;
  host_.last_active = proto::Clock::now();
}

proto::Body Connection::greet(const proto::Body& first) {
  const auto* hello = std::get_if<proto::Hello>(&first);
  if (hello == nullptr)
    return proto::Failure{ErrorCode::protocol, "The first message must be Hello."};

  const std::uint32_t version = host_.welcome.version;
  if (version < hello->oldest_version || version > hello->newest_version) {
    return proto::Failure{
        ErrorCode::protocol,
        proto::concat("The client (Kiln ", proto::printable(hello->release),
                      ") speaks protocol versions ", hello->oldest_version, " to ",
                      hello->newest_version, ", and the daemon (Kiln ", host_.welcome.release,
                      ") version ", version, ". Upgrade the older one.")};
  }
  greeted_ = true;
  host_.last_active = proto::Clock::now();
  return host_.welcome;
}

void Connection::reply(std::uint64_t id, proto::Body body) {
  proto::Message message{.id = id, .body = std::move(body)};
  if (unsent_.empty() && replies_.empty()) {
    // Waking the writer would cost a hit more than all its other work does.
    unsent_ = encode(message);
    const ssize_t count = ::send(socket_.native_handle(), unsent_.data(), unsent_.size(),
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count == std::ssize(unsent_)) {
      unsent_ = std::string();
      return note_answered();
    }
    unsent_.erase(0, static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  } else {
    replies_.push_back(std::move(message));
  }
  progress_.notify_all();
}

}  // namespace kiln::server
