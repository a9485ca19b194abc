#include "client/interpose/daemon_line.hpp"

namespace kiln::interpose {
namespace {

using namespace std::chrono_literals;
using client::Address;

constexpr auto longest_wait = 1500ms;
constexpr auto heartbeat = 250ms;

// After trouble, a look for the daemon takes a hundredth of the time at most.
constexpr auto short_wait = 20ms;
constexpr auto pause_after_trouble = 2s;

constexpr std::uint64_t request_id = 1;
constexpr std::uint64_t ping_id = 2;
constexpr std::size_t max_idle_lines = 16;

}  // namespace

void DaemonLine::require_hope() {
  const std::scoped_lock lock(mutex_);
  if (trouble_ && Clock::now() < next_try_) throw Error(*trouble_);
}

void DaemonLine::give_up(const Error& error) {
  const std::scoped_lock lock(mutex_);
  trouble_ = error;
  next_try_ = Clock::now() + pause_after_trouble;
  throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

std::optional<DaemonLine::Line> DaemonLine::take_idle() {
  const std::scoped_lock lock(mutex_);
  while (!idle_.empty()) {
    Line line = std::move(idle_.back());
    idle_.pop_back();
    if (line.connection.inode() == line.inode) return line;
    line.connection.disown();
  }
  return std::nullopt;
}

DaemonLine::Line DaemonLine::open() try {
  std::unique_lock lock(mutex_);
  const bool had_trouble = trouble_.has_value();
  lock.unlock();

  Address address = Address::of({});
  if (had_trouble || address.if_absent == Address::IfAbsent::wait)
    address.if_absent = Address::IfAbsent::fail;
  auto connection =
      client::Connection::open(address, Clock::now() + (had_trouble ? short_wait : longest_wait));
  if (!connection.welcome().serves_calls)
    throw Error(ErrorCode::protocol, "The daemon is too old to serve a program's calls.");
  const std::uint64_t inode = connection.inode();
  return {std::move(connection), inode};
} catch (const Error& error) {
  give_up(error);
}

// A compile can take any time, so pings tell whether the daemon is alive. Silence is counted in
// beats and not by the clock, since this process may have been stopped itself.
proto::Body DaemonLine::converse(Line line, const proto::Body& request) {
  client::Connection& connection = line.connection;
  connection.send({.id = request_id, .body = request});
  for (int silent = 0; silent < longest_wait / heartbeat;) {
    auto message = connection.receive(Clock::now() + heartbeat);
    if (!message && silent == 0) connection.send({.id = ping_id, .body = proto::Ping()});
    silent = message ? 0 : silent + 1;
    if (!message || message->id == ping_id) continue;
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < max_idle_lines) idle_.push_back(std::move(line));
    return std::move(message->body);
  }
  connection.hang_up();
  give_up(Error(ErrorCode::no_daemon, "The daemon does not answer."));
}

proto::Body DaemonLine::ask(proto::Body request) {
  if (auto* compile = std::get_if<proto::CompileRequest>(&request)) {
    const std::scoped_lock lock(mutex_);
    compile->call.value().patience_ms = was_busy_ ? 0 : static_cast<int>(longest_wait.count());
  }
  std::optional<proto::Body> body;
  while (!body) {
    require_hope();
    std::optional<Line> idle = take_idle();
    const bool is_fresh = !idle;
    try {
      body = converse(is_fresh ? open() : std::move(*idle), request);
    } catch (const client::ConnectionLost&) {
      // A daemon may close an idle connection, or end when it has been idle.
      if (is_fresh) throw Error(ErrorCode::no_daemon, "The daemon went away.");
    }
  }
  if (const auto* failure = std::get_if<proto::Failure>(&*body)) {
    const std::scoped_lock lock(mutex_);
    was_busy_ = was_busy_ || failure->code == ErrorCode::overloaded;
  }
  return std::move(*body);
}

}  // namespace kiln::interpose
