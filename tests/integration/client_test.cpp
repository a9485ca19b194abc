// libkiln against a real daemon, up to the point where a GPU would be needed.

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <future>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

using namespace std::chrono_literals;

TEST(ClientCalls, KernelsAreNamedAsInCpp) {
  const Daemon daemon;
  Request request = text_request(R"(
namespace a::b { __global__ void nested(char) {} }
static __global__ void hidden(short) {}
namespace { __global__ void anonymous(int) {} }
template <class T, int N> struct Row { T items[N]; };
template <class T, int N> __global__ void generic(Row<T, N>) {}
__device__ int helper() { return 1; }
)");
  request.kernels = {"generic<double, 3>", "a::b::nested", "hidden", "anonymous"};
  const Artifact artifact = daemon.client().compile(request);
  std::vector<std::pair<std::string, unsigned>> found;
  for (const KernelInfo& kernel : artifact.kernels()) {
    found.emplace_back(kernel.name, kernel.parameter_sizes.at(0));
  }
  EXPECT_EQ(found,
            (decltype(found){
                {"generic<double, 3>", 24}, {"a::b::nested", 1}, {"hidden", 2}, {"anonymous", 4}}));

  request.kernels = {"helper"};
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "helper", "__global__");
}

TEST(ClientCalls, ManyRequestsInOneCallCompileInParallelAndKeepTheirOrder) {
  const Daemon daemon;
  const HeldCompile held(daemon);
  std::vector<Request> requests;
  for (int size = 1; size <= 4; ++size)
    requests.push_back(text_request(sized(std::to_string(size))));
  auto all = std::async([&] { return daemon.client().compile_all(requests); });
  ASSERT_TRUE(daemon.wait_for_log("Compiled", 3));
  held.release();

  unsigned size = 0;
  for (const Artifact& artifact : all.get()) EXPECT_EQ(size_in(artifact), ++size);
  EXPECT_EQ(size, 4);
}

TEST(ClientCalls, OneFailureAmongManyIsThrownAndTheRestAreCached) {
  const Daemon daemon;
  const Client client = daemon.client();
  const Request good = text_request(sized("1"));
  EXPECT_ERROR(client.compile_all({text_request(sized("absent")), good}), compile_failed, "absent");
  EXPECT_EQ(client.compile(good).origin(), Origin::memory);
  EXPECT_EQ(client.stats().errors, 1);
}

TEST(ClientCalls, ADeadlineEndsTheCallButNotTheClient) {
  const Daemon daemon;
  const Client client = daemon.client();
  const HeldCompile held(daemon);
  Request request = text_request(sized("1"));
  request.timeout = 500ms;
  EXPECT_ERROR(client.compile(request), deadline_exceeded, "500 ms");
  ASSERT_TRUE(daemon.wait_for_log("Nobody waits"));

  held.release();
  request.timeout.reset();
  EXPECT_EQ(size_in(client.compile(request)), 1);
}

TEST(ClientCalls, WhatIsThrownWhileWaitingEndsTheCall) {
  const Daemon daemon;
  const HeldCompile held(daemon);
  const auto give_up = [&] {
    held.wait_for_start();
    throw std::range_error("enough");
  };
  const Client client({.socket = daemon.socket(), .while_waiting = give_up});
  EXPECT_THROW(std::ignore = client.compile(text_request(sized("1"))), std::range_error);
  EXPECT_TRUE(daemon.wait_for_log("Nobody waits"));
}

TEST(ClientCalls, PrefetchReturnsAtOnceAndTheLaterCallSharesItsCompile) {
  const Daemon daemon;
  const Client client = daemon.client();
  const Request good = text_request(sized("3"));
  const HeldCompile held(daemon);
  client.prefetch({good,
                   file_request("/no/such/file.cu"),
                   {.source = Source::library("nothing"), .target = "sm_80"}});
  held.wait_for_start();
  auto later = std::async([&] { return client.compile(good); });
  ASSERT_TRUE(daemon.wait_for_log("Joining"));
  held.release();
  EXPECT_EQ(size_in(later.get()), 3);
  EXPECT_EQ(client.stats().compiles, 1);
}

TEST(ClientCalls, ASnapshotIgnoresLaterEditsAndNeedsNoDaemonTheSecondTime) {
  const TempDir dir;
  Daemon daemon;
  const Client client = daemon.client();
  dir.write("include/n.h", "#define N (3 + MORE)\n");
  const Source live = Source::file(dir.write("k.cu", "#include <n.h>\n" + sized("N")));
  Request request{
      .source = live.snapshot({dir.path("include")}), .target = "sm_80", .defines = {"MORE=0"}};
  dir.write("include/n.h", "#define N (5 + MORE)\n");
  EXPECT_EQ(size_in(client.compile(request)), 3);
  Request other = request;
  other.defines = {"MORE=1"};
  EXPECT_EQ(size_in(client.compile(other)), 4);
  other.source = live.snapshot({dir.path("include")});
  EXPECT_EQ(size_in(client.compile(other)), 6);
  other.include_dirs = {dir.path()};
  EXPECT_ERROR(client.compile(other), invalid_argument, "Source::snapshot");

  const Request clock{.source = Source::text(storing("__TIME__[7]")).snapshot(), .target = "sm_80"};
  for (int i = 0; i < 2; ++i) EXPECT_EQ(client.compile(clock).origin(), Origin::compiled);

  daemon.stop();
  request.timeout = 0ms;
  EXPECT_EQ(size_in(client.compile(request)), 3);
  EXPECT_EQ(client.compile(request).origin(), Origin::memory);
}

TEST(ClientCalls, RepliesThatOverflowTheSocketArriveWhole) {
  const Daemon daemon;
  const Request large =
      text_request("__device__ int table[100000] = {1};\n" + storing("table[*out]"));
  const std::string code(daemon.client().compile(large).code());
  ASSERT_GT(code.size(), 400000);
  for (const Artifact& each : daemon.client().compile_all(std::vector(300, large)))
    EXPECT_TRUE(each.code() == code);
}

TEST(ClientCalls, ThreadsShareOneClient) {
  const Daemon daemon;
  const Client client = daemon.client();
  std::vector<std::future<void>> threads;
  threads.reserve(8);
  for (unsigned thread = 0; thread < 8; ++thread) {
    threads.push_back(std::async(std::launch::async, [&client, thread] {
      for (unsigned i = 0; i < 50; ++i) {
        const unsigned size = 1 + ((thread + i) % 3);
        EXPECT_EQ(size_in(client.compile(text_request(sized(std::to_string(size))))), size);
      }
    }));
  }
  for (auto& thread : threads) thread.get();
  EXPECT_EQ(client.stats().compiles, 3);
}

TEST(ClientCalls, ACallOutlivesADaemonThatIsKilledAndRestartedUnderIt) {
  Daemon daemon;
  const Client client = daemon.client();
  const Request request = text_request(sized("3"));
  const HeldCompile held(daemon);
  auto call = std::async([&] { return client.compile(request); });
  held.wait_for_start();
  ::kill(daemon.program().pid(), SIGKILL);
  daemon.program().wait();
  daemon.start();
  EXPECT_EQ(size_in(call.get()), 3);
}

TEST(ClientCalls, ANamedSocketIsWaitedForAndMustServeTheLibrariesAskedFor) {
  const TempDir dir;
  EXPECT_ERROR(Client({.socket = dir.path("socket"), .connect_timeout = 50ms}), no_daemon,
               dir.path("socket"), "kilnd --socket");
  const Daemon daemon;
  EXPECT_ERROR(Client({.socket = daemon.socket(), .libraries = {dir.path()}}), no_daemon,
               "does not serve the library", dir.path());
}

}  // namespace
}  // namespace kiln::test
