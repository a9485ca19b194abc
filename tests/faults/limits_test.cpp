// Each stated limit holds, with a clear refusal, and no client can use up another's share.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <filesystem>
#include <future>
#include <list>

#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/wire.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

using namespace std::chrono_literals;
using proto::limits::mebibyte;

// From another process, and so from another client than this test's own connections.
Words saxpy_for(const Daemon& daemon, const char* target) {
  return daemon.command({"compile", "saxpy", "--target", target});
}

proto::CompileRequest padded(unsigned size, std::size_t bytes) {
  return wire_request(concat("//", std::string(bytes, ' '), '\n', sized(std::to_string(size))));
}

TEST(Limits, ARequestJustWithinEachIsServedAndOneBeyondIsRefusedByName) {
  const Daemon daemon;
  const Client client = daemon.client();
  const auto nested = [](int depth) {
    Request request = text_request("");
    request.source = Source::text("#include \"1.h\"\n");
    const auto dir = std::make_shared<TempDir>();
    for (int i = 1; i <= depth; ++i)
      dir->write(concat(i, ".h"), i < depth ? concat("#include \"", i + 1, ".h\"\n") : sized("2"));
    request.include_dirs = {dir->path()};
    return std::pair(request, dir);
  };
  EXPECT_EQ(size_in(client.compile(nested(200).first)), 2);
  EXPECT_ERROR(client.compile(nested(201).first), limit_exceeded,
               "nested deeper than the limit of 200");

  Request request = text_request(sized("3"));
  for (int i = 0; i < 4096; ++i) request.defines.push_back(concat("M", i));
  EXPECT_EQ(size_in(client.compile(request)), 3);
  request.defines.emplace_back("ONE_MORE");
  EXPECT_ERROR(client.compile(request), limit_exceeded, "4097", "4096");
  request.flags = {"-D" + join(std::exchange(request.defines, {}), ",")};
  EXPECT_ERROR(client.compile(request), limit_exceeded, "4096 options");
  request.flags = {"-DLONG=" + std::string(mebibyte, '1')};
  EXPECT_ERROR(client.compile(request), limit_exceeded, "1048576");

  const TempDir dir;
  std::filesystem::resize_file(dir.write("large.cu", ""), 64 * mebibyte + 1);
  EXPECT_ERROR(client.compile(file_request(dir.path("large.cu"))), limit_exceeded, "large.cu",
               "67108864");

  proto::CompileRequest crowded = wire_request(sized("1"));
  proto::SourceEntries::Map entries = crowded.sources->entries.map();
  for (int i = 0; i < 20'000; ++i) entries[concat("@0/", i)];
  crowded.sources->entries = proto::SourceEntries(std::move(entries));
  Wire wire(daemon);
  wire.greet();
  wire.send(1, crowded);
  EXPECT_SAYS(std::get<proto::Failure>(wire.receive().value().body).message, "20000");

  Wire vast(daemon);
  vast.send_bytes(std::string_view("\1\0\0\6", 4));
  EXPECT_SAYS(vast.expect<proto::Failure>(0).message, "over the limit of 100663296");
}

TEST(Limits, AGreedyClientsQueueHoldsAnotherUpForOneCompileOnly) {
  const Daemon daemon({"--jobs=1", "--max-queue=20"});
  const HeldCompile held(daemon);
  Wire greedy(daemon);
  greedy.greet();
  greedy.send(1, wire_request(sized("1")));
  held.wait_for_start();
  for (unsigned id = 2; id <= 22; ++id) greedy.send(id, wire_request(sized(std::to_string(id))));
  const auto refusal = std::get<proto::Failure>(greedy.receive().value().body);
  EXPECT_EQ(refusal.code, ErrorCode::overloaded);
  EXPECT_SAYS(refusal.message, "limit of 20", "--max-queue");

  Program modest(saxpy_for(daemon, "sm_80"));
  ASSERT_TRUE(eventually([&] { return daemon.stats().queued == 21; }));
  held.release();
  EXPECT_EQ(modest.wait().status, 0);
  const std::string log = daemon.program().err_so_far();
  const std::size_t first = log.find("Compiled k.cu");
  EXPECT_LT(log.find("Compiled saxpy.cu"), log.find("Compiled k.cu", first + 1));
}

TEST(Limits, JoiningTheLastOfALongQueueTakesOnesOwnTurn) {
  const Daemon daemon({"--jobs=1"});
  const HeldCompile held(daemon);
  Wire greedy(daemon);
  greedy.greet();
  for (unsigned id = 1; id <= 9; ++id) greedy.send(id, wire_request(sized(std::to_string(id))));
  ASSERT_TRUE(eventually([&] { return daemon.stats().queued == 8; }));
  greedy.send(10, proto::CompileRequest{.name = "saxpy", .target = {.target = "sm_80"}});
  ASSERT_TRUE(eventually([&] { return daemon.stats().queued == 9; }));
  const Program modest(saxpy_for(daemon, "sm_80"));
  ASSERT_TRUE(daemon.wait_for_log("Joining"));
  held.release();
  greedy.receive();
  EXPECT_EQ(greedy.receive().value().id, 10);
}

TEST(Limits, ManyIdleConnectionsThatHoldLittleGiveWayToALargeRequest) {
  const Daemon daemon({"--request-memory=2M"});
  std::list<Wire> idle;
  for (int i = 0; i < 6; ++i) {
    idle.emplace_back(daemon).greet();
    idle.back().send(1, padded(1, 100'000));
    idle.back().expect<proto::CompileReply>(1);
  }
  Wire large(daemon);
  large.greet();
  large.send(1, padded(2, mebibyte));
  EXPECT_EQ(size_in(large.expect<proto::CompileReply>(1)), 2);
}

TEST(Limits, ATreeOfAThousandHeadersAndThirtyMebibytesFits) {
  const TempDir dir;
  std::string top = "#ifdef EVERYTHING\n";
  for (int i = 0; i < 1000; ++i)
    top += concat("#include \"",
                  dir.write(concat(i % 30, '/', i, ".h"), std::string(32'000, ' '))
                      .substr(dir.path().size() + 1),
                  "\"\n");
  EXPECT_EQ(size_in(Daemon().client().compile(
                file_request(dir.write("k.cu", top + "#endif\n" + sized("4"))))),
            4);
}

TEST(Limits, AClientThatLeavesTakesItsQueuedCompilesAlong) {
  const Daemon daemon({"--jobs=1"});
  const HeldCompile held(daemon);
  auto stays = std::async([&] { return daemon.client().compile(text_request(sized("1000"))); });
  held.wait_for_start();
  {
    // More than the daemon reads at once, so no read is under way to see it leave.
    Wire leaves(daemon);
    leaves.greet();
    // In one write, since the kernel charges each so much that the unread ones would fill a socket.
    std::string frames;
    for (unsigned id = 1; id <= 300; ++id)
      frames += frame_of(id, wire_request(sized(std::to_string(id))));
    ASSERT_TRUE(leaves.send_bytes(frames));
    ASSERT_TRUE(eventually([&] { return daemon.stats().queued == 256; }));
  }
  EXPECT_TRUE(eventually([&] {
    const Stats stats = daemon.stats();
    return stats.queued == 0 && stats.request_bytes < 100'000;
  }));
  held.release();
  EXPECT_EQ(size_in(stays.get()), 1000);
  EXPECT_EQ(daemon.stats().compiles, 1);
}

TEST(Limits, WithEveryConnectionInUseTheGreedyAreRefusedAndGiveWayToOthers) {
  const Daemon daemon({"--max-connections=4"});
  const HeldCompile held(daemon);
  std::list<Wire> greedy;
  ASSERT_TRUE(eventually([&] { return daemon.stats().connections == 1; }));
  for (int i = 0; i < 4; ++i) {
    greedy.emplace_back(daemon).greet();
    greedy.back().send(1, wire_request(sized("1")));
  }
  ASSERT_TRUE(daemon.wait_for_log("Joining", 3));

  EXPECT_ERROR(daemon.stats(), overloaded, "limit of 4 connections", "--max-connections");
  EXPECT_EQ(run(saxpy_for(daemon, "sm_80")).status, 0);
  held.release();
  EXPECT_EQ(std::erase_if(greedy, [](Wire& wire) { return !wire.receive(); }), 1);
}

TEST(Limits, AnIdleConnectionGivesWayAndItsClientReconnects) {
  const Daemon daemon({"--max-connections=1"});
  std::list<Client> clients;
  const auto is_served = [&](const Client* known) {
    try {
      return (known != nullptr ? *known : clients.emplace_back(daemon.client()))
                 .stats()
                 .connections == 1;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::overloaded) << error.what();
      if (known == nullptr) clients.pop_back();
      return false;
    }
  };
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(eventually([&] { return is_served(nullptr); }));
  EXPECT_TRUE(eventually([&] { return is_served(&clients.front()); }));
}

TEST(Limits, RunningOutOfDescriptorsFailsNoLaterRequest) {
  const Daemon daemon;
  std::ignore = daemon.client().compile(text_request(sized("1")));
  const int pid = daemon.program().pid();
  rlimit plenty{};
  ASSERT_EQ(::prlimit(pid, RLIMIT_NOFILE, nullptr, &plenty), 0);
  const rlimit few{open_descriptors(pid) + 8, plenty.rlim_max};
  ASSERT_EQ(::prlimit(pid, RLIMIT_NOFILE, &few, nullptr), 0);

  std::list<Wire> crowd;
  for (int i = 0; i < 20; ++i) crowd.emplace_back(daemon);
  ASSERT_TRUE(daemon.wait_for_log("Too many open files"));
  const Client late = daemon.client();
  EXPECT_EQ(late.compile(text_request(sized("1"))).origin(), Origin::memory);
  try {
    EXPECT_EQ(size_in(late.compile(text_request(sized("2")))), 2);
  } catch (const Error& error) {
    EXPECT_SAYS(error.what(), "Too many open files");
  }

  crowd.clear();
  ASSERT_EQ(::prlimit(pid, RLIMIT_NOFILE, &plenty, nullptr), 0);
  EXPECT_EQ(size_in(late.compile(text_request(sized("2")))), 2);
}

TEST(Limits, AChildIsNotStartedWithoutTheStreamsThatItWasGiven) {
  const auto [ours, theirs] = socket_pair(SOCK_STREAM);
  rlimit plenty{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &plenty), 0);
  const auto lowest_free = static_cast<rlim_t>(Descriptor(::fcntl(ours.get(), F_DUPFD, 3)).get());
  const rlimit none{lowest_free, plenty.rlim_max};
  std::string problem;
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &none), 0);
  try {
    const Process child({"/bin/true"}, {.output = theirs.get()});
  } catch (const Error& error) {
    ::setrlimit(RLIMIT_NOFILE, &plenty);  // A sanitizer needs descriptors to check the call below.
    problem = error.what();
  }
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &plenty), 0);
  EXPECT_SAYS(problem, "Cannot start /bin/true", "Too many open files");
}

TEST(Limits, NvccNamesALimitOnDescriptorsThatIsTooLowForIt) {
  const TempDir dir;
  const std::string script = dir.script("kilnd", "ulimit -n 100 && exec " + built("bin/kilnd"));
  Request request = text_request(sized("1"));
  request.compiler = "nvcc";
  EXPECT_ERROR(Daemon({}, {}, script).client().compile(request), compile_failed, "100 open files");
}

TEST(Limits, ConnectionsLeaveDescriptorsForCompiles) {
  const TempDir dir;
  const std::string script = dir.script("kilnd", "ulimit -n 200 && exec " + built("bin/kilnd"));
  const Daemon daemon({}, {}, script);
  std::list<Wire> crowd;
  for (int i = 0; i < 250; ++i) crowd.emplace_back(daemon);
  EXPECT_EQ(run(saxpy_for(daemon, "sm_80")).status, 0);
}

TEST(Limits, LargeRequestsWaitForMemoryWhileSmallOnesAreServed) {
  const Daemon daemon({"--request-memory=16M", "--jobs=1"});
  std::ignore = daemon.client().compile(text_request(sized("99")));
  const HeldCompile held(daemon);
  std::list<std::future<Artifact>> calls;
  for (int size = 1; size <= 8; ++size) {
    const std::string source =
        concat("//", std::string(2 * mebibyte, ' '), '\n', sized(std::to_string(size)));
    calls.push_back(
        std::async([&daemon, source] { return daemon.client().compile(text_request(source)); }));
  }
  held.wait_for_start();
  ASSERT_TRUE(eventually([&] {
    return daemon.stats().connections == 9 && daemon.stats().request_bytes > 4 * mebibyte;
  }));
  EXPECT_EQ(daemon.client().compile(text_request(sized("99"))).origin(), Origin::memory);
  EXPECT_LT(daemon.stats().request_bytes, 7 * mebibyte) << "a process's quarter, and one request";

  const TempDir dir;
  const std::string large =
      dir.write("large.cu", padded(9, 2 * mebibyte).sources->main_contents().text());
  Program other(daemon.command({"compile", large, "--target=sm_90a"}));
  EXPECT_TRUE(daemon.wait_for_log("Queued large.cu"));
  held.release();
  EXPECT_EQ(other.wait().status, 0);
  for (unsigned size = 0; auto& call : calls) EXPECT_EQ(size_in(call.get()), ++size);
}

TEST(Limits, FilesThatAQueuedRequestKeepsStillCountOnceTheyAreForgotten) {
  const Daemon daemon({"--request-memory=16M", "--jobs=1"});
  const HeldCompile held(daemon);
  Wire wire(daemon);
  wire.greet();
  unsigned sent = 0;
  // A new encoder's first frame says to forget.
  while (sent < 20 && wire.send_bytes(frame_of(1, padded(sent + 1, 2 * mebibyte)), 500ms)) ++sent;
  EXPECT_LE(sent, 3);
  EXPECT_LT(daemon.stats().request_bytes, 7 * mebibyte);
}

}  // namespace
}  // namespace kiln::test
