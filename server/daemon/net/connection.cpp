#include "server/daemon/net/connection.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/write.hpp>

#include "server/daemon/serve/service.hpp"
#include "server/daemon/serve/sizes.hpp"

namespace kiln::server {
namespace {

// Past this the daemon stops reading, so a client that never reads costs bounded memory.
constexpr std::size_t max_unanswered = 256;
constexpr std::size_t max_open_prefetches = 1024;
constexpr std::size_t brisk_read_bytes = std::size_t{64} * 1024;

proto::Pong pong() {
  proto::Pong answer;
  answer.pid = static_cast<std::uint32_t>(::getpid());
  return answer;
}

bool is_prefetch(const proto::Message& message) {
  const auto* request = std::get_if<proto::CompileRequest>(&message.body);
  return request != nullptr && request->prefetch;
}

// A list with new texts is copied for a compile, though the request only names it.
std::size_t own_list_bytes(const proto::Message& message) {
  const auto* request = std::get_if<proto::CompileRequest>(&message.body);
  if (request == nullptr) return 0;
  const auto bytes_of = [](const proto::SourceSet& sources) {
    return sources.entries.new_texts().empty() ? 0 : sources.entries.list_bytes();
  };
  std::size_t bytes = request->sources ? bytes_of(*request->sources) : 0;
  for (const proto::LinkInput& input : request->link) bytes += bytes_of(input.sources);
  if (!request->carried) return bytes;
  for (const auto& [file, sources] : request->carried->sources) bytes += bytes_of(sources);
  return bytes;
}

// When a client that keeps up will have sent or read so much.
Deadline due_for(std::size_t bytes) {
  constexpr std::size_t bytes_per_microsecond = 32;
  return Clock::now() + std::chrono::microseconds(bytes / bytes_per_microsecond);
}

}  // namespace

Connection::Connection(Socket socket, ClientId client_id, Context& context)
    : socket_(std::move(socket)),
      context_(context),
      owns_daemon_(owns_daemon(client_id.user)),
      state_{.client_id = client_id,
             .idle_since = Clock::now(),
             .close = [this] { close(); },
             .drain = [this] { drain(); },
             .look_again = [this] { progress_.notify_all(); }},
      progress_(context.io) {
  context.connections.add(state_);
  sources_ = std::make_shared<MemoryCharge>(state_.account);
}

Async<> Connection::run() {
  asio::co_spawn(context_.io, write_replies(shared_from_this()), asio::detached);
  try {
    co_await read_requests();
  } catch (const std::exception& error) {
    log::warn("Closing a connection of process ", state_.client_id.process, ": ", error.what());
    ++unanswered_;
    reply(0, proto::Failure{ErrorCode::protocol, error.what()});
    drain();
  }
  while (socket_.is_open()) co_await progress_.wait();
}

// Takes no more requests, and closes once those in hand are answered.
void Connection::drain() {
  draining_ = true;
  progress_.notify_all();
}

// Compiles that nobody else waits for are cancelled.
void Connection::close() {
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
  context_.connections.remove(state_);
  // Now, so that the connection table sees what closing this one has freed before it closes
  // another.
  incoming_.reset();
  outgoing_.reset();
  replies_.clear();
  sources_.reset();
  closed_.request_stop();
  progress_.notify_all();
}

Async<> Connection::read_requests() {
  while (socket_.is_open()) {
    const bool was_paused = std::exchange(state_.paused, !may_read());
    if (state_.paused) {
      if (!was_paused) context_.reclaim_soon();
      // No read is under way to notice the client leaving.
      if (wait_for(socket_.native_handle(), POLLRDHUP, Clock::now())) {
        close();
      } else {
        co_await progress_.wait();
      }
    } else if (const auto payload = frames_.next()) {
      incoming_.reset();
      // While draining, reading goes on only to notice the client leaving.
      if (!draining_) receive(decode(*payload));
      note_move();
    } else {
      const std::span<char> room = frames_.room();
      boost::system::error_code ended;
      const std::size_t count = co_await socket_.async_read_some(
          asio::buffer(room.data(), room.size()), asio::redirect_error(asio::use_awaitable, ended));
      frames_.commit(count);
      if (count >= brisk_read_bytes) {  // If the frame is late, the daemon is to blame.
        frame_due_ = std::max(frame_due_, Clock::now());
        note_move();
      }
      if (ended) close();
    }
  }
}

bool Connection::may_read() {
  if (unanswered_ >= max_unanswered) return false;
  const auto size = frames_.announced();
  if (incoming_ || !size) return true;
  if (!state_.has_room_for(*size)) return false;
  incoming_.emplace(state_.account, *size);
  frame_due_ = due_for(*size);
  note_move();
  return true;
}

Connection::Request Connection::decode(const std::string& payload) {
  const std::uint64_t generation = decoder_.generation();
  const SourcesCharge before = sources_;
  proto::Message message = decoder_.message(payload);
  if (decoder_.generation() != generation)
    sources_ = std::make_shared<MemoryCharge>(state_.account);
  const std::size_t in_cache = std::min(payload.size(), decoder_.held_bytes() - sources_->bytes());
  sources_->set(decoder_.held_bytes());

  // Its coroutines take some memory, and short strings take more there than on the wire.
  MemoryCharge own(state_.account,
                   8192 + 4 * (payload.size() - in_cache) + own_list_bytes(message));
  return {std::move(message), std::move(own), {before, sources_}};
}

// Writes what `reply` could not write at once.
Async<> Connection::write_replies(std::shared_ptr<Connection> /*self*/) {
  while (socket_.is_open() && (!draining_ || unanswered_ > 0)) {
    if (unsent_.empty() && replies_.empty()) {
      co_await progress_.wait();
      continue;
    }
    if (unsent_.empty()) {
      encode(replies_.front().message);
      replies_.pop_front();
    }
    outgoing_.emplace(state_.account, unsent_.size());
    reply_due_ = due_for(unsent_.size());
    note_move();
    boost::system::error_code failed;
    co_await asio::async_write(socket_, asio::buffer(unsent_),
                               asio::redirect_error(asio::use_awaitable, failed));
    if (failed) break;
    outgoing_.reset();
    note_answered();
  }
  close();
}

void Connection::encode(const proto::Message& message) try {
  unsent_ = encoder_.frame(message);
} catch (const Error& error) {
  unsent_ = encoder_.frame({.id = message.id, .body = proto::Failure{error.code(), error.what()}});
}

void Connection::note_answered() {
  std::string().swap(unsent_);
  note_move();
  if (unanswered_-- == max_unanswered || draining_ || state_.paused) progress_.notify_all();
}

// Tells the connection table from when on the daemon has been waiting for this client.
void Connection::note_move() {
  constexpr auto never = Deadline::max();
  state_.idle_since = std::min(incoming_ ? frame_due_ : never, outgoing_ ? reply_due_ : never);
  if (state_.idle_since == never && in_service_ == 0) state_.idle_since = Clock::now();
}

void Connection::receive(Request request) {
  const proto::Message& message = request.message;
  ++unanswered_;
  if (!greeted_) {
    reply(message.id, greet(message.body));
    if (!greeted_) drain();
  } else if (std::holds_alternative<proto::Ping>(message.body)) {
    reply(message.id, pong());
  } else if (std::holds_alternative<proto::Stop>(message.body)) {
    stop_daemon(message.id);
  } else if (std::holds_alternative<proto::CompileRequest>(message.body) &&
             !std::exchange(has_compiled_, true) && context_.gives_way_to(state_.client_id)) {
    --unanswered_;
  } else {
    if (is_prefetch(message)) {
      reply(message.id, pong());
      if (open_prefetches_ == max_open_prefetches) return;  // It is only a hint.
      ++open_prefetches_;
    }
    ++in_service_;
    ++context_.requests_open;
    asio::co_spawn(context_.io, answer(shared_from_this(), std::move(request)), asio::detached);
  }
}

void Connection::stop_daemon(std::uint64_t id) {
  if (!owns_daemon_) {
    log::warn("Refused to stop for user ", state_.client_id.user);
    reply(id, proto::Failure{ErrorCode::permission_denied,
                             concat("The daemon belongs to user ", ::geteuid(),
                                    ". Only that user or root can stop it.")});
    return;
  }
  reply(id, pong());
  context_.stop(socket_);
}

Async<> Connection::answer(std::shared_ptr<Connection> /*self*/, Request request) {
  const Caller caller{
      .client_id = state_.client_id, .owns_daemon = owns_daemon_, .gone = closed_.get_token()};
  const bool prefetch = is_prefetch(request.message);
  proto::Body body = co_await context_.service.answer(std::move(request.message.body), caller);
  --in_service_;
  if (prefetch) {
    --open_prefetches_;
    note_move();
  } else if (socket_.is_open()) {
    reply(request.message.id, std::move(body));
  }
  --context_.requests_open;
  context_.last_active = Clock::now();
}

proto::Body Connection::greet(const proto::Body& first) {
  const auto* hello = std::get_if<proto::Hello>(&first);
  if (hello == nullptr)
    return proto::Failure{ErrorCode::protocol, "The first message must be Hello."};

  const std::uint32_t version = context_.welcome.version;
  if (version < hello->oldest_version || version > hello->newest_version) {
    return proto::Failure{
        ErrorCode::protocol,
        concat("The client (Kiln ", printable(hello->release.substr(0, 64)),
               ") speaks protocol versions ", hello->oldest_version, " to ", hello->newest_version,
               ", and the daemon (Kiln ", context_.welcome.release, ") version ", version,
               ". Upgrade the older one.")};
  }
  greeted_ = true;
  context_.last_active = Clock::now();
  proto::Welcome welcome = context_.welcome;
  for (std::string& library : welcome.libraries) library = absolute_path(library);
  return welcome;
}

void Connection::reply(std::uint64_t id, proto::Body body) {
  proto::Message message{.id = id, .body = std::move(body)};
  if (unsent_.empty() && replies_.empty()) {
    // Waking the writer would cost a hit more than all its other work does.
    encode(message);
    const ssize_t count = ::send(socket_.native_handle(), unsent_.data(), unsent_.size(),
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count == std::ssize(unsent_)) return note_answered();
    unsent_.erase(0, static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  } else {
    MemoryCharge charge(state_.account, weight_of(message.body));
    replies_.push_back({std::move(message), std::move(charge)});
  }
  progress_.notify_all();
}

}  // namespace kiln::server
