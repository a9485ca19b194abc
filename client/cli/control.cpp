#include <iostream>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/internal/internal.hpp"

namespace kiln::cli {
namespace {

// The daemon that is there now. None is started or waited for.
class RunningDaemon {
 public:
  explicit RunningDaemon(const Invocation& invocation)
      : socket_(client::internal::socket_of(invocation.client)),
        session_(client::internal::Session::join(invocation.client)) {}

  void ask(proto::Body request) {
    proto::Body reply;
    try {
      reply = session_.ask(std::move(request));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::protocol) throw;
      throw Error(ErrorCode::no_daemon, concat("The daemon on ", socket_, " does not answer."));
    }
    pid_ = proto::expect<proto::Pong>(std::move(reply)).pid;
  }

  void wait_for_exit() {
    if (session_.wait_until_closed()) return;
    throw Error(ErrorCode::deadline_exceeded,
                concat("The daemon (pid ", pid_,
                       ") is still finishing its compiles. SIGTERM cancels them."));
  }

  void report(bool json, std::string_view state) const {
    const std::string& release = session_.welcome().release;
    if (json) {
      print({{"pid", pid_}, {"release", release}, {"socket", socket_}});
    } else {
      std::cout << printable(
                       concat("kilnd ", release, " (pid ", pid_, ") ", state, " on ", socket_))
                << '\n';
    }
  }

 private:
  std::string socket_;
  client::internal::Session session_;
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
