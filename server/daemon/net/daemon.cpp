#include "server/daemon/net/daemon.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/local/datagram_protocol.hpp>
#include <boost/asio/signal_set.hpp>

#include "base/process.hpp"
#include "proto/wire/endpoint.hpp"
#include "server/daemon/metrics/monitor.hpp"
#include "server/daemon/net/connection.hpp"
#include "server/daemon/process/inherited_limits.hpp"
#include "server/daemon/process/installation.hpp"
#include "server/daemon/serve/service.hpp"

namespace kiln::server {
namespace {

using namespace std::chrono_literals;
using boost::system::error_code;

constexpr auto tick = 20ms;

// Nothing is read or waited for, so a stranger holds no descriptor and reaches no parser.
void refuse(Socket& client, ErrorCode code, std::string reason) {
  const std::string frame =
      proto::Encoder().frame({.id = 0, .body = proto::Failure{code, std::move(reason)}});
  ::send(client.native_handle(), frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

// For a unit of Type=notify. An @ starts a name in the abstract namespace.
void tell_systemd_it_is_ready() {
  std::string path = environment("NOTIFY_SOCKET");
  if (path.empty()) return;
  if (path.front() == '@') path.front() = '\0';
  asio::io_context io;
  asio::local::datagram_protocol::socket socket(io, asio::local::datagram_protocol());
  error_code failed;
  socket.send_to(asio::buffer(std::string_view("READY=1")), {path}, MSG_DONTWAIT, failed);
  if (failed) log::warn("Cannot tell systemd that the daemon is ready: ", failed.message());
}

class Daemon {
 public:
  Daemon(const Settings& settings, Archives& archives, SocketFile& socket)
      : settings_(settings),
        socket_(socket),
        connections_(settings.max_connections, settings.request_memory),
        acceptor_(io_, asio::local::stream_protocol(), socket.take_listener().release()),
        service_(io_, settings, archives,
                 [this](Stats& stats) {
                   stats.connections = connections_.size();
                   stats.request_bytes = connections_.bytes();
                 }),
        context_{.io = io_,
                 .service = service_,
                 .connections = connections_,
                 .welcome = proto::own_welcome(settings.libraries),
                 .stop = [this](Socket& asker) { stop_for(asker); },
                 .reclaim_soon = [this] { reclaim_soon(); },
                 .gives_way_to = [this](ClientId client_id) { return gives_way_to(client_id); }} {}

  void run(std::optional<Listener> metrics) {
    if (metrics) {
      serve_monitors(io_, std::move(*metrics),
                     {.stats = [this] { return service_.stats(itself_); },
                      .why_not_ready =
                          [this] {
                            return acceptor_.is_open() ? service_.why_not_ready()
                                                       : "It is stopping.";
                          }});
    }
    asio::co_spawn(io_, accept_clients(), asio::detached);
    asio::co_spawn(io_, watch_signals(), asio::detached);
    asio::co_spawn(io_, live(), asio::detached);
    log::info("Kiln ", proto::release(), " listens on ", settings_.socket, ", and runs ",
              settings_.jobs, " compiles at once");
    // One that a service has started for itself does not speak for that service.
    if (!settings_.on_demand) tell_systemd_it_is_ready();
    while (io_.run_one() > 0) poll_briefly();
  }

 private:
  // Requests come in bursts, and waking a sleeping core takes several times as long as a hit does.
  // So after one the daemon polls for a moment, if it is sure to take no core from other work.
  void poll_briefly() {
    constexpr auto timeout = 1ms;
    constexpr unsigned min_cpus = 4;
    if (settings_.cpus < min_cpus) return;
    while (!io_.stopped() && context_.requests_open == 0 &&
           Clock::now() < context_.last_active + timeout)
      io_.poll();
  }
  Async<> accept_clients() {
    while (acceptor_.is_open()) {
      error_code failed;
      Socket client =
          co_await acceptor_.async_accept(asio::redirect_error(asio::use_awaitable, failed));
      if (!acceptor_.is_open()) break;
      if (!failed) {
        admit(std::move(client));
        continue;
      }
      if (failed == asio::error::operation_aborted) continue;  // The socket was made again.
      // Out of descriptors, most likely. The client stays queued until another leaves.
      if (connections_.close_idlest()) continue;
      complain(concat("Cannot accept a connection: ", failed.message()));
      asio::steady_timer pause(io_, 100ms);
      co_await pause.async_wait(asio::use_awaitable);
    }
  }

  void admit(Socket client) {
    const auto client_id = client_on(client.native_handle());
    if (!client_id) return;
    if (!settings_.guests.empty() && !proto::peer_user(client.native_handle())) {
      const std::string reason =
          "This kernel does not say which user a client is, as older gVisor does not. So the "
          "daemon "
          "cannot serve other users. Upgrade the kernel, or leave out --allow-user and "
          "--allow-group.";
      complain(reason);
      refuse(client, ErrorCode::permission_denied, reason);
    } else if (!settings_.guests.admit(client.native_handle())) {
      complain(concat("Refused a connection from user ", client_id->user));
      refuse(client, ErrorCode::permission_denied,
             concat("The daemon does not serve user ", client_id->user,
                    ". Its owner can start it with --allow-user ", client_id->user,
                    " or --allow-group."));
    } else if (!connections_.make_way_for(*client_id)) {
      complain("Refused a connection, since all that --max-connections allows are in use");
      refuse(client, ErrorCode::overloaded,
             concat("The daemon is at its limit of ", settings_.max_connections,
                    " connections, all in use. Ask again later, or raise kilnd's "
                    "--max-connections and its limit on open files."));
    } else {
      asio::co_spawn(io_,
                     serve(std::make_shared<Connection>(std::move(client), *client_id, context_)),
                     asio::detached);
    }
  }

  Async<> serve(std::shared_ptr<Connection> connection) {
    co_await connection->run();
    if (!acceptor_.is_open()) clock_.cancel();
  }

  // Any client can cause these at will, so they are spaced out.
  void complain(std::string_view text) {
    if (Clock::now() < last_complaint_ + 1s) return;
    last_complaint_ = Clock::now();
    log::warn(text);
  }

  // The client then starts a daemon of its own.
  bool gives_way_to(ClientId client_id) {
    if (!settings_.on_demand || client_id.user != ::geteuid()) return false;
    if (client_id.process <= 0 || !is_less_limited(static_cast<pid_t>(client_id.process)))
      return false;
    drain("a client has higher limits or a higher priority");
    return true;
  }

  [[nodiscard]] bool is_uninstalled() const {
    const auto now = stamp_of(installation().worker);
    return !now || !worker_ || now->inode != worker_->inode ||
           now->modified_ns != worker_->modified_ns;
  }

  void reclaim_soon() {
    if (clock_.expiry() > Clock::now() + tick) clock_.cancel();
  }

  Async<> watch_signals() {
    while (true) {
      const int signal = co_await signals_.async_wait(asio::use_awaitable);
      if (acceptor_.is_open()) {
        drain(signal == SIGTERM ? "SIGTERM" : "SIGINT");
      } else {
        close_all();
      }
    }
  }

  // The daemon's life: serve until told to stop or idle, then see the last requests out.
  Async<> live() {
    while (acceptor_.is_open()) {
      if (context_.requests_open > 0) context_.last_active = Clock::now();
      const auto idle_at = settings_.idle_exit == 0ms ? Clock::time_point::max()
                                                      : context_.last_active + settings_.idle_exit;
      if (Clock::now() >= idle_at) {
        drain("idle");
      } else if (settings_.on_demand && is_uninstalled()) {
        drain("its installation has been removed or replaced");
      } else if (!socket_.is_in_place()) {
        listen_again();
      } else {
        const std::chrono::milliseconds pause = connections_.reclaim() ? tick : 1s;
        co_await sleep_until(std::min(idle_at, Clock::now() + pause));
      }
    }

    // Compiles end by their own limit. A client that does not read its replies gets a few seconds.
    constexpr auto grace = 5s;
    context_.last_active = Clock::now();
    while (connections_.size() > 0 || context_.requests_open > 0) {
      if (context_.requests_open == 0 && Clock::now() >= context_.last_active + grace) close_all();
      connections_.reclaim();
      co_await sleep_until(Clock::now() + tick);
    }
    io_.stop();
  }

  void listen_again() try {
    log::warn(settings_.socket, " was removed; making it again");
    socket_.listen();
    acceptor_.close();
    acceptor_.assign(asio::local::stream_protocol(), socket_.take_listener().release());
  } catch (const Error& error) {
    drain(error.what());
  }

  Async<> sleep_until(Clock::time_point time) {
    error_code woken;
    clock_.expires_at(time);
    co_await clock_.async_wait(asio::redirect_error(asio::use_awaitable, woken));
  }

  void drain(std::string_view reason) {
    if (!acceptor_.is_open()) return;
    log::info("Stopping (", reason, "); ", context_.requests_open, " requests are in hand");
    socket_.withdraw();
    acceptor_.close();
    for (const ConnectionState* connection : connections_.all()) connection->drain();
    clock_.cancel();
  }

  void stop_for(Socket& asker) {
    // This copy is never closed, so the asker sees its connection end when the process does.
    ::fcntl(asker.native_handle(), F_DUPFD_CLOEXEC, 0);
    drain("asked to");
  }

  void close_all() {
    for (const ConnectionState* connection : connections_.all()) connection->close();
  }

  const Settings& settings_;
  SocketFile& socket_;
  const Caller itself_{};
  const std::optional<FileStamp> worker_ = stamp_of(installation().worker);
  ConnectionTable connections_;
  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  asio::steady_timer clock_{io_};
  asio::local::stream_protocol::acceptor acceptor_;
  Service service_;
  Connection::Context context_;
  Clock::time_point last_complaint_;
};

}  // namespace

void run_daemon(const Settings& settings, Archives& archives, SocketFile& socket,
                std::optional<Listener> metrics) {
  Daemon(settings, archives, socket).run(std::move(metrics));
}

}  // namespace kiln::server
