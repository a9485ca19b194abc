#pragma once

#include <deque>
#include <memory>
#include <stop_token>

#include <boost/asio/local/stream_protocol.hpp>

#include "proto/os/descriptor.hpp"
#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "proto/wire/frame.hpp"
#include "server/daemon/async.hpp"

namespace kiln::server {

class Service;

using Socket = asio::local::stream_protocol::socket;

/// One client: reads its requests, has the service answer them side by side, and writes each reply
/// as it is ready.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// What a connection needs from the daemon around it.
  struct Host {
    asio::io_context& io;
    Service& service;
    proto::Welcome welcome;
    std::function<void(Socket& asker)> stop;
    std::size_t requests_open = 0;  ///< Over all connections.
    proto::Clock::time_point last_active = proto::Clock::now();
  };

  Connection(Socket socket, uid_t user, Host& host);

  /// Serves until the client leaves, misbehaves, or has been drained.
  Async<> run();

  /// Takes no more requests, and closes once those in hand are answered.
  void drain();

  /// Closes now. Compiles that nobody else waits for are cancelled.
  void close();

 private:
  Async<> read_requests();
  Async<> write_replies(std::shared_ptr<Connection> self);
  Async<> answer(std::shared_ptr<Connection> self, proto::Message request);
  void receive(proto::Message message);
  void stop_daemon(std::uint64_t id, const proto::Pong& pong);
  proto::Body greet(const proto::Body& first);
  void reply(std::uint64_t id, proto::Body body);
  std::string encode(const proto::Message& message);
  void note_answered();

  Socket socket_;
  uid_t user_;
  bool owns_daemon_;
  Host& host_;
  proto::FrameReader frames_;
  proto::Decoder decoder_;
  proto::Encoder encoder_;
  std::string unsent_;                  // The rest of the frame that is being written.
  std::deque<proto::Message> replies_;  // Those after it.
  std::size_t open_ahead_ = 0;
  std::size_t unanswered_ = 0;  // Requests whose reply has not been written.
  Condition progress_;
  std::stop_source closed_;
  bool greeted_ = false;
  bool draining_ = false;
};

}  // namespace kiln::server
