#pragma once

#include <exception>
#include <string>

#include "client/core/address.hpp"
#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "proto/wire/frame.hpp"

namespace kiln::client {

/// Thrown when the daemon closes a connection. Requests can safely be sent again on another.
struct ConnectionLost : std::exception {};

/// One connection to the daemon, for one thread at a time. After any exception, discard it.
class Connection {
 public:
  /// Finds or starts the daemon as `address` says, and shakes hands. Throws Error if there is none
  /// by the earlier of `deadline` and the address's own connect timeout.
  ///
  /// With `may_hurry`, and if there is no library to check and no daemon to start, it does not wait
  /// for the daemon's answer. `receive` then throws what the handshake would have.
  static Connection open(const Address& address, Deadline deadline, bool may_hurry = false);

  /// Queues a message. It goes out during `receive`.
  void send(proto::Message message);

  /// The next message. It writes and reads at once, so neither side can block the other however
  /// much is queued. Nothing if it would have to wait past the deadline.
  std::optional<proto::Message> receive(Deadline deadline);

  /// Whether it is this side's turn: the daemon has sent more, or has room for what is queued.
  [[nodiscard]] bool is_awaited() const;

  [[nodiscard]] const proto::Welcome& welcome() const { return welcome_; }

  /// Abandons its requests. Closing would not, while a forked child has a copy of the socket.
  void hang_up() const;

  /// Which socket this is, whatever its number. A program may close descriptors that are not its
  /// own.
  [[nodiscard]] std::uint64_t inode() const;

  /// Lets go of a descriptor that is no longer this connection's, without closing it.
  void disown() { socket_.release(); }

 private:
  Connection(Descriptor socket, const Address& address)
      : socket_(std::move(socket)), while_waiting_(address.while_waiting) {}

  void say_hello(const Address& address);
  void await_welcome(const Address& address, Deadline deadline);
  void accept_welcome(proto::Body body);
  std::optional<proto::Message> next_message(Deadline deadline);
  void flush();

  Descriptor socket_;
  std::function<void()> while_waiting_;
  proto::Welcome welcome_;
  bool welcomed_ = false;
  bool is_own_daemon_ = false;
  proto::Encoder encoder_;
  proto::Decoder decoder_;
  proto::FrameReader frames_;
  std::string outgoing_;
  std::size_t sent_ = 0;
};

}  // namespace kiln::client
