// Broken frames cost one connection, in either direction.

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "proto/wire/endpoint.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/wire.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

using namespace std::chrono_literals;
using proto::limits::mebibyte;

std::string opening() {
  return frame_of(0, proto::own_hello()) + frame_of(1, wire_request(sized("7")));
}

void expect_only_one_connection_is_left(const Daemon& daemon) {
  EXPECT_TRUE(eventually([&] {
    const Stats stats = daemon.stats();
    return stats.connections == 1 && stats.request_bytes < 20'000;
  }));
}

TEST(BrokenFrames, CutOrChangedAtAnyByteTheyCostTheirOwnConnection) {
  // A changed request may still compile, and its warm headers hold sockets until they are released.
  const Daemon daemon({"--log-level=error", "--idle-release=0.1"});
  const int pid = daemon.program().pid();
  std::optional<Wire> bystander(daemon);
  bystander->greet();
  bystander->send(1, wire_request(sized("7")));
  bystander->expect<proto::CompileReply>(1);
  ASSERT_TRUE(eventually([&] { return children_of(pid).empty(); }));
  const std::size_t descriptors = open_descriptors(pid);

  const std::string whole = opening();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    Wire(daemon).send_bytes(whole.substr(0, at));
    for (const int flip : {0x01, 0x80, 0xff}) {
      std::string changed = whole;
      changed[at] = static_cast<char>(changed[at] ^ flip);
      const Wire wire(daemon);
      wire.send_bytes(changed);
      // The daemon has acted on the changed bytes by the time that it has answered these.
      for (int i = 0; i < 3; ++i) {
        bystander->send(2, proto::Ping());
        bystander->expect<proto::Pong>(2);
      }
    }
  }
  bystander->send(3, wire_request(sized("7")));
  EXPECT_EQ(size_in(bystander->expect<proto::CompileReply>(3)), 7);
  bystander.reset();
  expect_only_one_connection_is_left(daemon);
  EXPECT_TRUE(eventually([&] { return open_descriptors(pid) <= descriptors; }));
}

TEST(BrokenFrames, SentAByteAtATimeTheyAreAnswered) {
  const Daemon daemon;
  Wire slow(daemon);
  const Client other = daemon.client();
  for (const char byte : opening()) {
    slow.send_bytes({&byte, 1});
    std::ignore = other.stats();
  }
  slow.expect<proto::Welcome>(0);
  EXPECT_EQ(size_in(slow.expect<proto::CompileReply>(1)), 7);
}

TEST(BrokenFrames, AClientThatNeverReadsIsNoLongerRead) {
  const Daemon daemon;
  Wire deaf(daemon);
  deaf.greet();
  const std::string frame =
      frame_of(1, proto::CompileRequest{.name = "saxpy", .target = {.target = "sm_80"}});
  int sent = 0;
  while (sent < 20'000 && deaf.send_bytes(frame, 500ms)) ++sent;
  EXPECT_LT(sent, 20'000);
  EXPECT_EQ(daemon.kiln({"compile", "saxpy", "--target=sm_80"}).status, 0);
  EXPECT_LT(daemon.stats().request_bytes, 8 * mebibyte);
}

TEST(BrokenFrames, WhenMemoryIsShortAClientThatStallsIsDropped) {
  const Daemon daemon({"--request-memory=4M"});
  Wire in_mid_frame(daemon);
  in_mid_frame.greet();
  in_mid_frame.send_bytes(frame_of(1, wire_request(std::string(8 * mebibyte, ' '))).substr(0, 100));
  EXPECT_TRUE(eventually([&] { return in_mid_frame.is_closed(); }));

  Wire deaf(daemon);
  deaf.greet();
  const auto request =
      wire_request("__device__ char table[1 << 17] = {1};" + storing("table[*out]"));
  for (unsigned id = 1; id < 30; ++id) deaf.send(id, request);
  EXPECT_TRUE(eventually([&] { return deaf.is_closed(); }));
  expect_only_one_connection_is_left(daemon);
}

// Stands between a client and the real daemon, and dies or stalls part of the way into a reply.
class FailingDaemon : public ::testing::Test {
 protected:
  FailingDaemon() : listener_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_un address = proto::socket_address(socket());
    EXPECT_EQ(::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    EXPECT_EQ(::listen(listener_.get(), 16), 0);

    const Daemon daemon;
    Wire wire(daemon);
    wire.send_bytes(opening());
    answers = frame_of(0, wire.expect<proto::Welcome>(0));
    answers += frame_of(1, wire.expect<proto::CompileReply>(1));
  }

  [[nodiscard]] std::string socket() const { return dir_.path("socket"); }

  [[nodiscard]] std::future<Artifact> ask(const std::string& padding = "",
                                          std::chrono::milliseconds timeout = 1min) const {
    return std::async(std::launch::async, [this, padding, timeout] {
      return Client({.socket = socket(), .timeout = timeout})
          .compile(text_request(padding + sized("7")));
    });
  }

  // The connection ends with the result.
  [[nodiscard]] Wire answer_with(std::string_view bytes) const {
    EXPECT_TRUE(wait_for(listener_.get(), POLLIN, Clock::now() + 1min));
    Wire wire(Descriptor(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    wire.send_bytes(bytes);
    return wire;
  }

  std::string answers;

 private:
  TempDir dir_;
  Descriptor listener_;
};

TEST_F(FailingDaemon, ThatDiesAtAnyByteOfAReplyIsAskedAgain) {
  for (std::size_t at = 0; at < answers.size() && !HasFailure(); ++at) {
    auto call = ask();
    std::ignore = answer_with(answers.substr(0, at));
    const Wire second = answer_with(answers);
    EXPECT_EQ(size_in(call.get()), 7) << at;
  }
}

TEST_F(FailingDaemon, ThatKeepsDyingInMidRequestGivesAnErrorAndNoSigpipe) {
  std::signal(SIGPIPE, SIG_DFL);
  auto call = ask(std::string(4 * mebibyte, ' '));
  for (int i = 0; i < 5; ++i) std::ignore = answer_with("");
  EXPECT_ERROR(call.get(), no_daemon, "went away 5 times");
}

TEST_F(FailingDaemon, ThatStallsInMidReplyOrTalksNonsenseGivesATypedError) {
  auto call = ask("", 200ms);
  const Wire stalled = answer_with(answers.substr(0, answers.size() - 1));
  EXPECT_ERROR(call.get(), deadline_exceeded, "200 ms");

  call = ask();
  const Wire garbled = answer_with(proto::make_frame("no message at all"));
  EXPECT_ERROR(call.get(), protocol, "malformed");
}

TEST(ClientFaults, AFrozenDaemonGivesATypedErrorAndServesOnceItThaws) {
  const Daemon daemon;
  const Client client = daemon.client();
  Request request = text_request(std::string(4 * mebibyte, ' ') + sized("3"));
  request.timeout = 200ms;
  ::kill(daemon.program().pid(), SIGSTOP);
  EXPECT_ERROR(client.compile(request), deadline_exceeded, "200 ms");
  ::kill(daemon.program().pid(), SIGCONT);
  EXPECT_EQ(size_in(client.compile(text_request(sized("3")))), 3);
}

TEST(ClientFaults, AnOverlongSocketPathIsNamedOnBothSides) {
  const TempDir dir;
  const std::string path = dir.path(std::string(108, 's'));
  EXPECT_ERROR(Client({.socket = path}), invalid_argument, "bytes long", "107");
  EXPECT_SAYS(run({built("bin/kilnd"), "--socket", path}).err, "bytes long", "107");
}

TEST(ClientFaults, AParentAndItsForkShareAClientAndNoReply) {
  const Daemon daemon;
  const Client client = daemon.client();
  const auto is_served = [&](unsigned size) {
    bool right = true;
    for (int i = 0; i < 200; ++i)
      right = right && size_in(client.compile(text_request(sized(std::to_string(size))))) == size;
    return right;
  };
  ASSERT_TRUE(is_served(1));
  const pid_t child = ::fork();
  if (child == 0) ::_exit(is_served(2) ? 0 : 1);
  EXPECT_TRUE(is_served(3));
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(ClientFaults, ATimeoutAbandonsItsCompileThoughAForkHoldsTheSocket) {
  const Daemon daemon;
  const Client client = daemon.client();
  const HeldCompile held(daemon);
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::pause());
  Request request = text_request(sized("1"));
  request.timeout = 1s;
  EXPECT_ERROR(client.compile(request), deadline_exceeded, "timeout");
  EXPECT_TRUE(daemon.wait_for_log("Nobody waits"));
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

TEST(ClientFaults, AClientWorksUntilTheLastMomentOfExit) {
  const Daemon daemon;
  const auto live_and_exit = [&] {
    // Made first, so it goes after whatever libkiln makes later.
    static struct LastUser {
      ~LastUser() {
        if (size_in(client->compile(text_request(sized("2")))) != 2) ::_exit(1);
      }
      std::optional<Client> client;
    } last;
    std::ignore = last.client.emplace(daemon.client()).compile(text_request(sized("1")));
    std::exit(0);
  };
  EXPECT_EXIT(live_and_exit(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace kiln::test
