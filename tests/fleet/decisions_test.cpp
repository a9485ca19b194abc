// Tuning decisions through the fleet's cache. The ranks run on the fake driver.

#include <csignal>

#include "tests/fleet/fleet.hpp"
#include "tests/support/tuning_rank.hpp"

namespace kiln::test {
namespace {

class FleetDecisions : public Fleet {
 protected:
  void SetUp() override {
    if (::access(built("tests/tuning_rank").c_str(), X_OK) != 0)
      GTEST_SKIP() << "The fake driver needs CUDA's headers.";
  }

  // The fastest stops its process, as fake::Act::freezes does.
  const std::vector<std::pair<int, int>> freezing = {{9000, 0}, {3000, 8}, {5000, 0}};
  const std::vector<std::pair<int, int>> plain = {{9000, 0}, {3000, 0}};
};

TEST_F(FleetDecisions, AreMadeOnOneNodeWhileTheOthersWait) {
  const auto holder = start_rank(node(), freezing);
  ASSERT_TRUE(freezes(*holder));
  const Daemon& other = node();
  const auto waiter = start_rank(other, freezing);
  ASSERT_TRUE(waits_for_another(*waiter));
  ::kill(holder->pid(), SIGCONT);
  EXPECT_EQ(holder->wait().out, "3000 searched");
  EXPECT_EQ(waiter->wait().out, "3000 found");
  EXPECT_EQ(other.stats().compiles, 0);

  server.kill();
  EXPECT_EQ(start_rank(other, freezing)->wait().out, "3000 found");
}

TEST_F(FleetDecisions, PassToAnotherNodeWithWhatToSkipWhenTheirProcessDies) {
  const auto holder = start_rank(node(), freezing);
  ASSERT_TRUE(freezes(*holder));
  const auto waiter = start_rank(node(), freezing);
  ASSERT_TRUE(waits_for_another(*waiter));
  ::kill(holder->pid(), SIGKILL);
  EXPECT_EQ(waiter->wait().out, "5000 searched");
}

TEST_F(FleetDecisions, PassToAnotherNodeWhenTheirDaemonDiesAndTheFirstStands) {
  Daemon& doomed = node({}, {"KILN_SHARED_TIMEOUT=0.5"});
  const auto holder = start_rank(doomed, freezing);
  ASSERT_TRUE(freezes(*holder));
  doomed.kill();
  const auto successor = start_rank(node(), freezing);
  ASSERT_TRUE(freezes(*successor));
  ::kill(successor->pid(), SIGCONT);
  EXPECT_EQ(successor->wait().out, "3000 searched");

  doomed.start();
  ::kill(holder->pid(), SIGCONT);
  EXPECT_EQ(holder->wait().out, "3000 found");
}

TEST_F(FleetDecisions, AreClearedForAllNodesAndOutlastTheServersCopy) {
  const Daemon& first = node();
  const Daemon& second = node();
  EXPECT_EQ(start_rank(first, plain)->wait().out, "3000 searched");
  EXPECT_EQ(start_rank(second, plain)->wait().out, "3000 found");
  EXPECT_EQ(first.kiln({"tune", "clear"}).out, "Removed 1 decision.\n");
  EXPECT_EQ(start_rank(second, plain)->wait().out, "3000 searched");

  server.run({"FLUSHALL"});
  EXPECT_EQ(start_rank(second, plain)->wait().out, "3000 found");
  EXPECT_EQ(start_rank(first, plain)->wait().out, "3000 found");
}

}  // namespace
}  // namespace kiln::test
