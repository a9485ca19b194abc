// The daemon's socket, its side of the protocol, and how it starts and ends.

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <future>

#include "proto/wire/endpoint.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/wire.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

TEST(Protocol, RepliesOvertakeEachOtherOnOneConnection) {
  const Daemon daemon;
  const HeldCompile held(daemon);
  Wire wire(daemon);
  wire.greet();
  wire.send(71, proto::CompileRequest{.name = "saxpy", .target = {.target = "sm_80"}});
  held.wait_for_start();
  wire.send(5, proto::CompileRequest{.name = "saxpy", .target = {.target = "sm_86"}});
  EXPECT_EQ(proto::decode_artifact(*wire.expect<proto::CompileReply>(5).artifact).target, "sm_86");
  held.release();
  EXPECT_EQ(proto::decode_artifact(*wire.expect<proto::CompileReply>(71).artifact).target, "sm_80");
}

TEST(Protocol, ABadStartOrABadFrameEndsThatConnectionAloneWithAReason) {
  const Daemon daemon;
  Wire bystander(daemon);
  bystander.greet();

  Wire newer(daemon);
  newer.send(0, proto::Hello{{}, 7, 9, "9.9.9"});
  EXPECT_SAYS(newer.expect<proto::Failure>(0).message, "9.9.9", "7 to 9", "version 1");
  EXPECT_FALSE(newer.receive());

  Wire abrupt(daemon);
  abrupt.send(1, proto::Ping());
  EXPECT_SAYS(abrupt.expect<proto::Failure>(1).message, "Hello");
  EXPECT_FALSE(abrupt.receive());

  Wire garbled(daemon);
  garbled.greet();
  garbled.send_bytes(proto::make_frame("not a FlatBuffer at all"));
  EXPECT_EQ(garbled.expect<proto::Failure>(0).code, ErrorCode::protocol);
  EXPECT_FALSE(garbled.receive());

  Wire browser(daemon);
  browser.send_bytes("GET / HTTP/1.1\r\n\r\n");
  EXPECT_SAYS(browser.expect<proto::Failure>(0).message, "over the limit");

  bystander.send(2, proto::Ping());
  EXPECT_EQ(bystander.expect<proto::Pong>(2).pid, daemon.program().pid());
}

TEST(DaemonLife, OnlyItsUserCanReachTheSocketAndTheCacheUnderAnyUmask) {
  const TempDir dir;
  const std::string cache = dir.path("cache");  // One that the daemon has to make.
  const mode_t before = ::umask(0);
  const Daemon daemon({"--cache-dir", cache});
  ::umask(before);
  std::ignore = daemon.client().compile(text_request(sized("1")));

  const auto is_private = [](const fs::path& path) {
    return (fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) ==
           fs::perms::none;
  };
  EXPECT_TRUE(is_private(daemon.socket()));
  EXPECT_TRUE(is_private(cache));
  for (const auto& entry : fs::recursive_directory_iterator(cache)) {
    EXPECT_TRUE(is_private(entry)) << entry;
  }
}

TEST(DaemonLife, SigtermAnswersWhatIsInHandTakesNoMoreAndLeavesNothing) {
  const Daemon daemon;
  const Workers workers = Workers::of(daemon);
  const HeldCompile held(daemon);
  auto in_hand = std::async([&] { return daemon.client().compile(text_request(sized("3"))); });
  held.wait_for_start();

  ::kill(daemon.program().pid(), SIGTERM);
  ASSERT_TRUE(eventually([&] { return !fs::exists(daemon.socket()); }));
  EXPECT_TRUE(daemon.program().is_running());
  held.release();

  EXPECT_EQ(size_in(in_hand.get()), 3);
  EXPECT_EQ(daemon.program().wait().status, 0);
  EXPECT_FALSE(is_alive(workers.fork_server));
  EXPECT_TRUE(fs::is_empty(daemon.temp_dir()));
}

TEST(DaemonLife, ASecondSigtermCancelsTheCompilesInHand) {
  const Daemon daemon;
  const HeldCompile held(daemon);
  Program asker(daemon.command({"compile", "saxpy", "--target=sm_80", "--connect-timeout=0.1"}));
  held.wait_for_start();
  ::kill(daemon.program().pid(), SIGTERM);
  ASSERT_TRUE(daemon.wait_for_log("Stopping"));
  ::kill(daemon.program().pid(), SIGTERM);
  EXPECT_EQ(daemon.program().wait().status, 0);
  EXPECT_EQ(asker.wait().status, 3);
  EXPECT_FALSE(held.is_alive());
}

TEST(DaemonLife, ALiveSocketIsLeftAloneAndADeadOneIsReplaced) {
  Daemon daemon;
  const Finished second = run({built("bin/kilnd"), "--socket", daemon.socket()});
  EXPECT_EQ(second.status, 1);
  EXPECT_SAYS(second.err, "already listening", daemon.socket());
  EXPECT_EQ(daemon.stats().pid, daemon.program().pid());

  const Workers workers = Workers::of(daemon);
  ::kill(daemon.program().pid(), SIGKILL);
  daemon.program().wait();
  EXPECT_TRUE(
      eventually([&] { return !is_alive(workers.fork_server) && !is_alive(workers.next_fork); }));
  daemon.start();
  EXPECT_EQ(daemon.stats().pid, daemon.program().pid());
}

TEST(DaemonLife, ARemovedSocketIsMadeAgainUnlessAnotherDaemonTookThePath) {
  const Daemon first;
  fs::remove(first.socket());
  EXPECT_EQ(first.stats().pid, first.program().pid());

  ::kill(first.program().pid(), SIGSTOP);
  fs::remove(first.socket());
  const Program second(
      {built("bin/kilnd"), "--socket", first.socket(), "--cache-dir", first.cache_dir()});
  EXPECT_EQ(first.stats().pid, second.pid());
  ::kill(first.program().pid(), SIGCONT);
  EXPECT_EQ(first.program().wait().status, 0);
  EXPECT_EQ(first.stats().pid, second.pid());
}

TEST(DaemonLife, BadSettingsAreWrongUsageAndNamed) {
  const auto complaint = [](const Words& flags, const Words& environment = {}) {
    Words command = {built("bin/kilnd")};
    command.insert(command.end(), flags.begin(), flags.end());
    const Finished finished = run(command, environment);
    EXPECT_EQ(finished.status, 2) << finished.err;
    return finished.err;
  };
  const TempDir empty;
  EXPECT_SAYS(complaint({"--cache-size", "lots"}), "--cache-size", "'lots' is not a size");
  EXPECT_SAYS(complaint({"--jobs", "0"}), "--jobs");
  EXPECT_SAYS(complaint({"--library", empty.path("absent")}), "absent is not a folder");
  EXPECT_SAYS(complaint({}, {"KILN_TOOLKIT=" + empty.path()}), "KILN_TOOLKIT", "no libnvrtc");
  EXPECT_SAYS(complaint({}, {"KILN_COMPILE_MEMORY=4X"}), "'4X' is not a size");
  EXPECT_SAYS(complaint({}, {"KILN_JOBS=many"}), "--jobs");
}

TEST(DaemonLife, ABrokenToolkitHidesNoOtherOfItsVersion) {
  const TempDir broken;
  broken.write("lib/libnvrtc.so.12", "half a download");
  broken.write("lib/libnvrtc-builtins.so.12.9", "");
  for (const char* header : {"include/cuda_fp16.h", "include/cuda/std/cstdint"})
    broken.write(header, "");
  const Daemon daemon({"--toolkit", broken.path()});
  EXPECT_EQ(daemon.client().compile(text_request(sized("1"), "sm_61")).toolchain(), "12.9");
}

}  // namespace
}  // namespace kiln::test
