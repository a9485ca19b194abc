#include "server/daemon/metrics/monitor.hpp"

#include <deque>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "server/daemon/metrics/prometheus.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Request = http::request<http::empty_body>;
using boost::system::error_code;

// One more closes the oldest, so connections that stall cannot keep out a probe.
constexpr std::size_t max_connections = 16;
constexpr std::size_t longest_head = 8192;

struct Response {
  http::status status = http::status::ok;
  std::string body;

  [[nodiscard]] std::string head() const {
    return concat("HTTP/1.1 ", static_cast<unsigned>(status), ' ',
                  std::string(http::obsolete_reason(status)),
                  "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: ",
                  body.size(), "\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n");
  }
};

Async<Response> respond(const Request& request, const HealthChecks& checks) {
  const std::string path(request.target().substr(0, request.target().find('?')));
  Response response;
  if (request.method() != http::verb::get && request.method() != http::verb::head) {
    response = {http::status::method_not_allowed, "Only GET and HEAD are served.\n"};
  } else if (path == "/metrics") {
    const Stats stats = co_await checks.stats();
    response.body = prometheus_text(stats);
  } else if (path != "/healthz" && path != "/readyz") {
    response = {http::status::not_found, "There are /metrics, /healthz and /readyz.\n"};
  } else if (const std::string why = checks.why_not_ready(); path == "/readyz" && !why.empty()) {
    response = {http::status::service_unavailable, why + '\n'};
  } else {
    response.body = "ok\n";
  }
  co_return response;
}

Async<> answer(std::shared_ptr<Tcp::socket> socket, const HealthChecks& checks) {
  http::request_parser<http::empty_body> parser;
  std::string unread;
  std::array<char, 1024> chunk{};
  error_code fault = http::error::need_more;
  // The parser's own limit is on what it has not yet consumed.
  for (std::size_t total = 0; fault == http::error::need_more && total < longest_head;) {
    const std::size_t count =
        co_await socket->async_read_some(asio::buffer(chunk), asio::use_awaitable);
    total += count;
    unread.append(chunk.data(), count);
    unread.erase(0, parser.put(asio::buffer(unread), fault));
  }

  Response response{http::status::bad_request, "That is no HTTP request that is served here.\n"};
  if (!fault) response = co_await respond(parser.get(), checks);
  std::string bytes = response.head();
  if (parser.get().method() != http::verb::head) bytes += response.body;
  co_await asio::async_write(*socket, asio::buffer(bytes), asio::use_awaitable);
}

Async<> accept(asio::io_context& io, Tcp::acceptor acceptor, HealthChecks checks) {
  std::deque<std::weak_ptr<Tcp::socket>> open;
  while (true) {
    error_code failed;
    const auto socket = std::make_shared<Tcp::socket>(io);
    co_await acceptor.async_accept(*socket, asio::redirect_error(asio::use_awaitable, failed));
    if (failed) {  // Out of descriptors, most likely.
      asio::steady_timer pause(io, std::chrono::milliseconds(100));
      co_await pause.async_wait(asio::use_awaitable);
      continue;
    }
    std::erase_if(open, [](const auto& each) { return each.expired(); });
    if (open.size() == max_connections) {
      std::ignore = open.front().lock()->close(failed);
      open.pop_front();
    }
    open.push_back(socket);
    asio::co_spawn(io, answer(socket, checks), asio::detached);
  }
}

}  // namespace

void serve_monitors(asio::io_context& io, Listener listener, HealthChecks checks) {
  log::info("Metrics are on http://", listener.address, "/metrics");
  Tcp::acceptor acceptor(io, listener.is_ipv6 ? Tcp::v6() : Tcp::v4(), listener.socket.release());
  asio::co_spawn(io, accept(io, std::move(acceptor), std::move(checks)), asio::detached);
}

}  // namespace kiln::server
