#pragma once

#include <deque>
#include <memory>
#include <stop_token>

#include <boost/asio/local/stream_protocol.hpp>

#include "base/descriptor.hpp"
#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "proto/wire/frame.hpp"
#include "server/daemon/net/connection_table.hpp"
#include "server/daemon/queue/async.hpp"

namespace kiln::server {

class Service;

using Socket = asio::local::stream_protocol::socket;

/// One client: reads its requests, has the service answer them side by side, and writes each reply
/// as it is ready.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  /// What a connection needs from the daemon around it.
  struct Context {
    asio::io_context& io;
    Service& service;
    ConnectionTable& connections;
    proto::Welcome welcome;
    std::function<void(Socket& asker)> stop;
    std::function<void()> reclaim_soon;          ///< Has the connection table reclaim memory, for a
                                                 ///< connection that has paused.
    std::function<bool(ClientId)> gives_way_to;  ///< If so, the daemon has begun to stop.
    std::size_t requests_open = 0;               ///< Over all connections.
    Clock::time_point last_active = Clock::now();
  };

  Connection(Socket socket, ClientId client_id, Context& context);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Serves until the client leaves or misbehaves, or its connection is drained or closed.
  Async<> run();

 private:
  using SourcesCharge = std::shared_ptr<MemoryCharge>;

  // A request keeps the files that it names, even once the client has emptied the source cache.
  struct Request {
    proto::Message message;
    MemoryCharge own;
    std::array<SourcesCharge, 2> sources;
  };

  struct Reply {
    proto::Message message;
    MemoryCharge charge;
  };

  void drain();
  void close();
  Async<> read_requests();
  bool may_read();
  Request decode(const std::string& payload);
  Async<> write_replies(std::shared_ptr<Connection> self);
  Async<> answer(std::shared_ptr<Connection> self, Request request);
  void receive(Request request);
  void stop_daemon(std::uint64_t id);
  proto::Body greet(const proto::Body& first);
  void reply(std::uint64_t id, proto::Body body);
  void encode(const proto::Message& message);
  void note_answered();
  void note_move();

  Socket socket_;
  Context& context_;
  bool owns_daemon_;
  ConnectionState state_;
  proto::FrameReader frames_{proto::limits::request_frame_bytes};
  proto::Decoder decoder_;
  proto::Encoder encoder_;
  std::string unsent_;         // The rest of the frame that is being written.
  std::deque<Reply> replies_;  // Those after it.

  // All of a frame is charged before it is read, so half-read frames never wait for each other.
  std::optional<MemoryCharge> incoming_;
  std::optional<MemoryCharge> outgoing_;
  SourcesCharge sources_;
  Deadline frame_due_ = Deadline::max();
  Deadline reply_due_ = Deadline::max();

  std::size_t in_service_ = 0;
  std::size_t open_prefetches_ = 0;
  std::size_t unanswered_ = 0;  // Requests whose reply has not been written.
  Condition progress_;
  std::stop_source closed_;
  bool greeted_ = false;
  bool has_compiled_ = false;
  bool draining_ = false;
};

}  // namespace kiln::server
