#include "client/core/connection.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/text.hpp"
#include "client/core/autostart.hpp"

namespace kiln::client {
namespace {

using IfAbsent = Address::IfAbsent;
using namespace std::chrono_literals;

// A new daemon hashes its toolkits before it answers, which is slow on a network file system.
constexpr auto start_up_allowance = 60s;

Error nobody_there(const Address& address) {
  return {ErrorCode::no_daemon,
          concat("No daemon answers on ", address.socket, ". Start one with `kilnd",
                 address.if_absent == IfAbsent::wait ? " --socket " + address.socket : "", "`.",
                 address.if_absent == IfAbsent::wait
                     ? ""
                     : " One that has other libraries or toolkits than KILN_LIBRARY and "
                       "KILN_TOOLKIT name listens elsewhere.")};
}

void start_again(const Address& address, Deadline deadline, int earlier_starts) {
  if (earlier_starts == 3) {
    throw Error(ErrorCode::no_daemon,
                concat("The daemon ends as soon as it starts. See ", address.socket, ".log."));
  }
  start_daemon(address, deadline);
}

// For an `errno` from connecting that waiting will not mend.
[[noreturn]] void refuse_to_retry(const Address& address) {
  if (errno != EACCES)
    throw system_error("Cannot connect to " + address.socket, ErrorCode::no_daemon);
  throw Error(ErrorCode::permission_denied,
              concat("User ", ::geteuid(), " may not open ", address.socket,
                     ". Start the daemon with --allow-user ", ::geteuid(),
                     " or --allow-group, on a socket whose folder this user can enter."));
}

// Another user's daemon would remember nothing, and need not learn where the files lie.
void leave_out_real_paths(proto::Body& body) {
  if (auto* recall = std::get_if<proto::RecallRequest>(&body)) recall->name.clear();
  if (auto* compile = std::get_if<proto::CompileRequest>(&body)) compile->remember.reset();
}

}  // namespace

Connection Connection::open(const Address& address, Deadline deadline, bool may_hurry) {
  const bool may_start = address.if_absent == IfAbsent::start;
  deadline = std::min(
      deadline, deadline_after(address.connect_timeout) + (may_start ? start_up_allowance : 0s));
  const bool must_wait = !may_hurry || !address.profile.libraries.empty();
  int starts = 0;
  for (auto pause = 1ms;; pause = std::min(2 * pause, 50ms)) {
    if (Descriptor socket = proto::try_connect(address.socket)) {
      try {
        Connection connection(std::move(socket), address);
        connection.say_hello(address);
        // Else the daemon wakes up while the caller prepares its first request.
        if (must_wait || starts > 0) connection.await_welcome(address, deadline);
        return connection;
      } catch (const ConnectionLost&) {  // NOLINT(bugprone-empty-catch): it was on its way out.
      }
    } else if (errno == ENOENT || errno == ECONNREFUSED) {
      if (address.if_absent == IfAbsent::fail) throw nobody_there(address);
      if (may_start) start_again(address, deadline, starts++);
    } else if (errno != EAGAIN) {
      refuse_to_retry(address);
    }
    if (Clock::now() >= deadline) throw nobody_there(address);
    if (address.while_waiting) address.while_waiting();
    std::this_thread::sleep_for(pause);
  }
}

void Connection::say_hello(const Address& address) {
  // The daemon hands out code to run, so it must be as trusted as this user.
  const std::optional<uid_t> peer = proto::peer_user(socket_.get());
  struct stat file{};
  if (!peer && ::stat(address.socket.c_str(), &file) != 0) throw ConnectionLost();
  const uid_t owner = peer.value_or(file.st_uid);
  if (owner != ::geteuid() && owner != 0 && owner != address.daemon_user) {
    throw Error(
        ErrorCode::no_daemon,
        concat("The daemon on ", address.socket, " belongs to user ", owner,
               ", so it is not trusted. To run the code that it serves, set KILN_DAEMON_USER=",
               owner, " or ClientOptions::daemon_user."));
  }

  is_own_daemon_ = owner == ::geteuid();
  send({.id = 0, .body = proto::own_hello()});
  flush();
}

void Connection::await_welcome(const Address& address, Deadline deadline) {
  auto reply = next_message(deadline);
  if (!reply)
    throw Error(ErrorCode::no_daemon,
                concat("The daemon on ", address.socket, " does not answer."));
  accept_welcome(std::move(reply->body));
  for (const std::string& library : address.profile.libraries) {
    if (std::ranges::find(welcome_.libraries, library) != welcome_.libraries.end()) continue;
    throw Error(
        ErrorCode::no_daemon,
        concat("The daemon on ", address.socket, " does not serve the library ", library,
               ". Restart it with --library, or unset KILN_SOCKET to get a daemon that does."));
  }
}

void Connection::accept_welcome(proto::Body body) {
  welcome_ = proto::expect<proto::Welcome>(std::move(body));
  if (welcome_.version != proto::protocol_version) {
    throw Error(ErrorCode::protocol,
                concat("The daemon (Kiln ", printable(welcome_.release),
                       ") chose protocol version ", welcome_.version, ", and this client (Kiln ",
                       proto::release(), ") speaks version ", proto::protocol_version, "."));
  }
  encoder_.adapt_to(welcome_);
  welcomed_ = true;
}

void Connection::send(proto::Message message) {
  if (!is_own_daemon_) leave_out_real_paths(message.body);
  std::string frame = encoder_.frame(message);
  if (outgoing_.empty()) {
    outgoing_ = std::move(frame);
  } else {
    outgoing_ += frame;
  }
}

std::optional<proto::Message> Connection::receive(Deadline deadline) {
  auto message = next_message(deadline);
  if (welcomed_ || !message) return message;
  accept_welcome(std::move(message->body));
  return next_message(deadline);
}

std::optional<proto::Message> Connection::next_message(Deadline deadline) {
  while (true) {
    flush();
    if (const auto payload = frames_.next()) return decoder_.message(*payload);
    const std::span<char> room = frames_.room();  // Now, while the daemon works.
    if (!wait_for(socket_.get(), outgoing_.empty() ? POLLIN : POLLIN | POLLOUT,
                  while_waiting_ ? std::min(deadline, Clock::now() + 50ms) : deadline)) {
      if (Clock::now() >= deadline) return std::nullopt;
      if (while_waiting_) while_waiting_();
      continue;
    }
    const ssize_t count = ::recv(socket_.get(), room.data(), room.size(), 0);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) throw ConnectionLost();
    if (count > 0) frames_.commit(static_cast<std::size_t>(count));
  }
}

bool Connection::is_awaited() const {
  return wait_for(socket_.get(), outgoing_.empty() ? POLLIN : POLLIN | POLLOUT, Clock::now());
}

void Connection::hang_up() const {
  ::shutdown(socket_.get(), SHUT_RDWR);
}

std::uint64_t Connection::inode() const {
  struct stat status{};
  return ::fstat(socket_.get(), &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

void Connection::flush() {
  while (sent_ < outgoing_.size()) {
    const ssize_t count =
        ::send(socket_.get(), outgoing_.data() + sent_, outgoing_.size() - sent_, MSG_NOSIGNAL);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    // On a closed socket, what the daemon said before it left is still there to be read.
    if (count < 0) break;
    sent_ += static_cast<std::size_t>(count);
  }
  outgoing_ = {};
  sent_ = 0;
}

}  // namespace kiln::client
