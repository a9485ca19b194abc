// No source text, and no fault of a worker, takes down the daemon or another request.

#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <thread>

#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/wire.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

std::future<Artifact> ask(const Daemon& daemon, Request request) {
  return std::async(std::launch::async, [&daemon, request = std::move(request)] {
    return daemon.client().compile(request);
  });
}

TEST(Worker, DifferentRequestsCompileInParallel) {
  const Daemon daemon;
  const HeldCompile held(daemon);
  auto slow = ask(daemon, text_request(sized("1")));
  held.wait_for_start();
  EXPECT_EQ(size_in(daemon.client().compile(text_request(sized("2")))), 2);
  held.release();
  EXPECT_EQ(size_in(slow.get()), 1);
}

TEST(Worker, ACrashFailsThatRequestAloneAndIsNotRemembered) {
  const Daemon daemon;
  const HeldCompile held(daemon);
  auto doomed = ask(daemon, text_request(sized("1")));
  held.wait_for_start();
  auto other = ask(daemon, text_request(sized("2")));
  held.signal(SIGKILL);

  EXPECT_ERROR(doomed.get(), worker_crashed, "The compiler was killed by SIGKILL");
  EXPECT_EQ(size_in(other.get()), 2);
  EXPECT_EQ(size_in(daemon.client().compile(text_request(sized("1")))), 1);
}

TEST(Worker, PtxThatCouldNotLoadIsAnError) {
  const Daemon daemon;
  const auto as_ptx = [&](const std::string& code) {
    return daemon.client().compile(text_request(code, "compute_80"));
  };
  EXPECT_SAYS(as_ptx(storing("1")).code(), ".target sm_80", ".entry k(");
  EXPECT_ERROR(as_ptx("__device__ int elsewhere();" + storing("elsewhere()")), compile_failed,
               "elsewhere");
  EXPECT_ERROR(as_ptx(R"(__global__ void k() { asm("bogus;"); })"), compile_failed, "bogus");
}

TEST(Worker, LosingTheForkServerInMidCompileFailsNoRequest) {
  const Daemon daemon;
  const Workers workers = Workers::of(daemon);
  const HeldCompile held(daemon);
  auto request = ask(daemon, text_request(sized("1")));
  held.wait_for_start();
  ::kill(workers.fork_server, SIGKILL);
  EXPECT_EQ(size_in(request.get()), 1);
}

TEST(Worker, ACompileIsKilledAtItsTimeLimit) {
  const Daemon daemon({"--compile-timeout", "0.3"});
  const HeldCompile held(daemon);
  EXPECT_ERROR(daemon.client().compile(text_request(sized("1"))), limit_exceeded,
               "time limit of 0.3 s", "--compile-timeout");
  EXPECT_FALSE(held.is_alive());
}

TEST(Worker, ASourceThatKeepsKillingWorkersWaitsAndIsThenTriedAgain) {
  const Daemon daemon;
  const int fork_server = Workers::of(daemon).fork_server;
  const Request request = text_request(sized("1"));
  for (int i = 0; i < 3; ++i) {
    const HeldCompile held(daemon);
    auto doomed = std::async([&] {
      const std::uint64_t before = daemon.stats().compiles;
      while (daemon.stats().compiles == before)
        EXPECT_ERROR(daemon.client().compile(request), worker_crashed, "SIGKILL");
    });
    held.wait_for_start();
    held.signal(SIGKILL);
    doomed.get();
  }

  int refusals = 0;
  EXPECT_TRUE(eventually([&] {
    try {
      return size_in(daemon.client().compile(request)) == 1;
    } catch (const Error& error) {
      EXPECT_SAYS(error.what(), "3 times in a row", "not tried again for");
      return ++refusals < 0;
    }
  }));
  EXPECT_GT(refusals, 0);
  EXPECT_EQ(daemon.stats().compiles, 4);
  EXPECT_EQ(Workers::of(daemon).fork_server, fork_server);
}

TEST(Worker, ACompileGoesOnWhileAnyoneWaitsForItThoughItsSlotIsWanted) {
  const Daemon daemon({"--jobs=1"});
  const HeldCompile held(daemon);
  std::optional<Wire> first(daemon);
  Wire second(daemon);
  first->greet();
  first->send(1, wire_request(sized("1")));
  held.wait_for_start();
  second.greet();
  second.send(1, wire_request(sized("1")));
  ASSERT_TRUE(daemon.wait_for_log("Joining"));
  second.send(2, wire_request(sized("2")));
  ASSERT_TRUE(daemon.wait_for_log("Queued", 2));

  first.reset();
  ASSERT_TRUE(eventually([&] { return daemon.stats().connections == 2; }));
  EXPECT_TRUE(held.is_alive());
  held.release();
  EXPECT_EQ(size_in(second.expect<proto::CompileReply>(1)), 1);
}

TEST(Worker, AnAbandonedCompileRunsOnUntilItsSlotIsWantedOrTheDaemonStops) {
  Daemon daemon({"--jobs=1"});
  const auto abandon = [&](int number) {
    const HeldCompile held(daemon);
    {
      Wire wire(daemon);
      wire.greet();
      wire.send(1, wire_request(sized(std::to_string(number))));
      held.wait_for_start();
    }
    EXPECT_TRUE(daemon.wait_for_log("which runs on", number));
    return held;
  };
  const HeldCompile retried = abandon(1);
  Wire retry(daemon);
  retry.greet();
  retry.send(1, wire_request(sized("1")));
  ASSERT_TRUE(daemon.wait_for_log("Joining"));
  retried.release();
  EXPECT_EQ(size_in(retry.expect<proto::CompileReply>(1)), 1);
  EXPECT_EQ(daemon.stats().compiles, 1);

  const HeldCompile displaced = abandon(2);
  EXPECT_EQ(size_in(daemon.client().compile(text_request(sized("9")))), 9);
  EXPECT_FALSE(displaced.is_alive());

  const HeldCompile left = abandon(3);
  EXPECT_EQ(daemon.stop().status, 0);
  EXPECT_FALSE(left.is_alive());
}

TEST(Worker, WaitingForAnotherCompilesHeadersLeavesACompileItsTime) {
  const Daemon daemon({"--jobs=2", "--compile-timeout=16"});
  const HeldCompile held(daemon);
  auto stuck = ask(daemon, text_request("#include <cuda_fp16.h>\n" + sized("2")));
  held.wait_for_start();
  EXPECT_EQ(size_in(daemon.client().compile(text_request("#include <cuda_fp16.h>\n" + sized("3")))),
            3);
  held.release();
  EXPECT_EQ(size_in(stuck.get()), 2);
}

TEST(Worker, WhenMemoryIsShortTheLaterCompileWaitsAndIsNotLost) {
  const Daemon daemon({"--jobs=2", "--total-compile-memory=300M"});
  const auto fails = [&](int variety) {
    EXPECT_ERROR(daemon.client().compile(text_request(runaway(variety))), limit_exceeded,
                 "memory limit of 300 MiB", "--total-compile-memory");
  };
  const std::jthread other(fails, 1);
  fails(2);
  EXPECT_TRUE(daemon.wait_for_log("waits for another compile to end"));
}

TEST(Worker, TheCompilerCannotReadAFileThatWasNotSent) {
  const TempDir dir;
  const std::string secret = dir.write("secret.h", "#error the secret is out\n");
  const Daemon daemon;
  std::string climb;
  for (int i = 0; i < 20; ++i) climb += "../";
  for (const std::string& name : {secret, climb + secret}) {
    try {
      std::ignore = daemon.client().compile(
          text_request("#define NAME \"" + name + "\"\n#include NAME\n" + sized("1")));
      ADD_FAILURE() << name << " was accepted";
    } catch (const Error& error) {
      EXPECT_EQ(std::string(error.what()).find("secret is out"), std::string::npos) << error.what();
    }
  }
}

TEST(Worker, OptionsThatTouchFilesOrLinkAreRefusedByName) {
  const TempDir dir;
  const std::string file = dir.write("precious", "intact");
  const Daemon daemon;
  const auto compile_with = [&](const std::string& flag) {
    Request request = text_request(sized("1"));
    request.flags = {flag};
    request.strict = true;  // Or else some are ignored, with a note.
    return daemon.client().compile(request);
  };
  EXPECT_ERROR(compile_with("--time=" + file), invalid_argument, "--time");
  EXPECT_ERROR(compile_with("-Xptxas=--options-file=" + file), invalid_argument, "--options-file");
  EXPECT_ERROR(compile_with("-rdc=true"), invalid_argument, "-rdc", "relocatable");
  EXPECT_ERROR(compile_with("-dlto"), invalid_argument, "-dlto", "relocatable");
  EXPECT_SAYS(compile_with("-Xptxas=-v").log(), "registers");
  EXPECT_EQ(read_text(file), "intact");
}

TEST(Worker, TheDaemonItselfLoadsNeitherNvrtcNorTheDriver) {
  const Daemon daemon;
  std::ignore = daemon.client().compile(text_request(sized("1")));
  const auto maps_of = [](int pid) { return read_text(concat("/proc/", pid, "/maps")); };
  EXPECT_SAYS(maps_of(Workers::of(daemon).fork_server), "libnvrtc");
  const std::string maps = maps_of(daemon.program().pid());
  EXPECT_EQ(maps.find("libnvrtc"), std::string::npos);
  EXPECT_EQ(maps.find("libcuda"), std::string::npos);
}

}  // namespace
}  // namespace kiln::test
