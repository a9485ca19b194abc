// A request that is started, and then polled.

#include <sys/wait.h>
#include <unistd.h>

#include "tests/fake_driver/fake_gpu.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

class Started : public FakeGpuTest {
 protected:
  Started() { std::ignore = own.client().compile(text_request(sized("1"))); }

  Daemon own;
};

TEST_F(Started, IsNotReadyWhileItCompilesAndLoadsInTheContextThatStartedIt) {
  install({90, 90});
  use_device(1);
  const HeldCompile held(own);
  const Pending pending = own.client().start(request());  // The client ends here.
  held.wait_for_start();
  EXPECT_FALSE(pending.ready());

  use_device(0);
  held.release();
  EXPECT_TRUE(eventually([&] { return pending.ready(); }));
  EXPECT_EQ(machine().count("cuModuleLoadData"), 1);
  EXPECT_EQ(pending.kernel().device(), 1);
  EXPECT_EQ(pending.kernel().function(), pending.kernel().function());
}

TEST_F(Started, PollingAloneSendsAHeaderThatOnlyTheCompilerFinds) {
  const TempDir dir;
  dir.write("n3.h", "#define N 3\n");
  const std::string file = dir.write(
      "k.cu", "#define TEXT(x) #x\n#define NAME(n) TEXT(n##3.h)\n#include NAME(n)\n" + sized("N"));
  const Pending pending = own.client().start({.source = Source::file(file)});
  EXPECT_TRUE(eventually([&] { return pending.ready(); }));
  EXPECT_EQ(size_in(pending.kernel().artifact()), 3);
}

TEST_F(Started, TimeThatTheDaemonWaitsForTheNextPollDoesNotCount) {
  Request large = request("__device__ int table[1 << 20] = {1};" + storing("table[*out]"));
  const Client client = own.client();
  std::ignore = client.kernel(large);
  large.timeout = std::chrono::seconds(2);
  const Pending pending = client.start(large);
  const auto expired = std::chrono::steady_clock::now() + *large.timeout;
  ASSERT_TRUE(eventually([&] { return std::chrono::steady_clock::now() > expired; }));
  EXPECT_GT(pending.kernel().artifact().code().size(), 4 << 20);
}

TEST_F(Started, AFailureMakesItReadyAndIsThrownEachTime) {
  const Client client = own.client();
  const Pending broken = client.start(request("__global__ void k() { nothing(); }"));
  EXPECT_TRUE(eventually([&] { return broken.ready(); }));
  EXPECT_ERROR(broken.kernel(), compile_failed, "nothing");
  EXPECT_ERROR(broken.kernel(), compile_failed, "nothing");

  Request slow = request(runaway());
  slow.timeout = std::chrono::milliseconds(20);
  const Pending late = client.start(slow);
  EXPECT_TRUE(eventually([&] { return late.ready(); }));
  EXPECT_ERROR(late.kernel(), deadline_exceeded, "20 ms");
}

TEST_F(Started, AForkedChildCanNeitherUseNorEndItsParentsRequest) {
  const Client client = own.client();
  const HeldCompile held(own);
  std::optional<Pending> pending = client.start(request());
  held.wait_for_start();
  const pid_t child = ::fork();
  if (child == 0) {
    const bool is_refused =
        throws([&] { std::ignore = pending->ready(); }, ErrorCode::forked, {"parent"});
    pending.reset();
    ::_exit(is_refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  held.release();
  EXPECT_EQ(pending->kernel().info().name, "idle");
  // A second request would have shared the first one's compile, and so counted as a hit.
  EXPECT_EQ(own.stats().hits, 0);
}

}  // namespace
}  // namespace kiln::test
