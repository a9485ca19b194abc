#include <iostream>

#include <nlohmann/json.hpp>

#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/src/daemon/connection.hpp"
#include "proto/text.hpp"

namespace kiln::cli {
namespace {

using client::Address;
using client::Connection;

// The daemon that is there now, whatever it serves. None is started or waited for.
class RunningDaemon {
 public:
  explicit RunningDaemon(const Invocation& invocation)
      : address_(as_it_is(Address::of(invocation.client))),
        connection_(Connection::open(address_, client::deadline_after(address_.timeout))) {}

  void ask(proto::Body request) {
    connection_.send({.id = 1, .body = std::move(request)});
    try {
      if (auto reply = connection_.receive(client::deadline_after(address_.connect_timeout))) {
        pid_ = client::expect<proto::Pong>(std::move(reply->body)).pid;
        return;
      }
    } catch (const client::ConnectionLost&) {  // NOLINT(bugprone-empty-catch): reported below.
    }
    throw Error(ErrorCode::no_daemon,
                proto::concat("The daemon on ", address_.socket, " does not answer."));
  }

  void wait_for_exit() {
    try {
      connection_.receive(client::deadline_after(address_.timeout));
    } catch (const client::ConnectionLost&) {
      return;
    }
    throw Error(ErrorCode::deadline_exceeded,
                proto::concat("The daemon (pid ", pid_,
                              ") is still finishing its compiles. SIGTERM cancels them."));
  }

  void report(bool json, std::string_view state) const {
    const std::string& release = connection_.welcome().release;
    if (json) {
      print({{"pid", pid_}, {"release", release}, {"socket", address_.socket}});
    } else {
      std::cout << proto::printable(proto::concat("kilnd ", release, " (pid ", pid_, ") ", state,
                                                  " on ", address_.socket))
                << '\n';
    }
  }

 private:
  static Address as_it_is(Address address) {
    address.if_absent = Address::IfAbsent::fail;
    address.profile = {};
    return address;
  }

  Address address_;
  Connection connection_;
  std::uint32_t pid_ = 0;
};

}  // namespace

void ping(const Invocation& invocation) {
  RunningDaemon daemon(invocation);
  daemon.ask(proto::Ping{});
  daemon.report(invocation.json, "is listening");
}

void stop(const Invocation& invocation) {
  RunningDaemon daemon(invocation);
  daemon.ask(proto::Stop{});
  daemon.wait_for_exit();
  daemon.report(invocation.json, "has stopped");
}

}  // namespace kiln::cli
