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
#include "server/daemon/roster.hpp"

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
    Roster& roster;
    proto::Welcome welcome;
    std::function<void(Socket& asker)> stop;
    std::function<void()> tend_soon;  ///< Has the roster tended, for a connection that has paused.
    std::function<bool(Party)> gives_way_to;  ///< If so, the daemon has begun to stop.
    std::size_t requests_open = 0;            ///< Over all connections.
    proto::Clock::time_point last_active = proto::Clock::now();
  };

  Connection(Socket socket, Party party, Host& host);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Serves until the client leaves or misbehaves, or its seat is drained or closed.
  Async<> run();

 private:
  using SlotsCharge = std::shared_ptr<Charge>;

  // A request keeps the files that it names, even once the client has emptied the slots.
  struct Request {
    proto::Message message;
    Charge own;
    std::array<SlotsCharge, 2> slots;
  };

  struct Reply {
    proto::Message message;
    Charge charge;
  };

  void drain();
  void close();
  Async<> read_requests();
  bool may_read();
  Request decode(const std::string& payload);
  Async<> write_replies(std::shared_ptr<Connection> self);
  Async<> answer(std::shared_ptr<Connection> self, Request request);
  void receive(Request request);
  void stop_daemon(std::uint64_t id, const proto::Pong& pong);
  proto::Body greet(const proto::Body& first);
  void reply(std::uint64_t id, proto::Body body);
  void encode(const proto::Message& message);
  void note_answered();
  void note_move();

  Socket socket_;
  Host& host_;
  bool owns_daemon_;
  Seat seat_;
  proto::FrameReader frames_{proto::limits::request_frame_bytes};
  proto::Decoder decoder_;
  proto::Encoder encoder_;
  std::string unsent_;         // The rest of the frame that is being written.
  std::deque<Reply> replies_;  // Those after it.

  // All of a frame is charged before it is read, so half-read frames never wait for each other.
  std::optional<Charge> incoming_;
  std::optional<Charge> outgoing_;
  SlotsCharge slots_;
  proto::Deadline frame_due_ = proto::Deadline::max();
  proto::Deadline reply_due_ = proto::Deadline::max();

  std::size_t in_service_ = 0;
  std::size_t open_ahead_ = 0;
  std::size_t unanswered_ = 0;  // Requests whose reply has not been written.
  Condition progress_;
  std::stop_source closed_;
  bool greeted_ = false;
  bool has_compiled_ = false;
  bool draining_ = false;
};

}  // namespace kiln::server
