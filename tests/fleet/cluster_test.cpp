// Daemons whose shared cache is a real Redis Cluster.

#include <deque>
#include <future>
#include <list>

#include "server/daemon/store/fleet/link.hpp"
#include "tests/fleet/fleet.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

/// Three real servers, each with a third of the slots.
class ClusteredFleet : public Fleet {
 protected:
  explicit ClusteredFleet(const char* needs_every_slot = "no") {
    constexpr int slots = 16'384;
    const std::string first_bus = free_port();
    for (int i = 0; i < 3; ++i) {
      const CacheServer& added = servers.emplace_back(Words{
          "--cluster-enabled", "yes", "--cluster-port", i == 0 ? first_bus : free_port(),
          "--cluster-require-full-coverage", needs_every_slot, "--cluster-node-timeout", "1000"});
      added.cluster({"ADDSLOTSRANGE", concat(i * slots / 3), concat(((i + 1) * slots / 3) - 1)});
      added.cluster({"SET-CONFIG-EPOCH", concat(i + 1)});
      if (i > 0) added.cluster({"MEET", "127.0.0.1", servers.front().port(), first_bus});
    }
    for (const CacheServer& each : servers) {
      EXPECT_TRUE(eventually([&] {
        return says(each.cluster({"INFO"}), {"cluster_state:ok", "cluster_slots_ok:16384"});
      }));
    }
  }

  Daemon& member() { return node({"--shared-cache=redis://" + servers.front().address()}); }

  std::deque<CacheServer> servers;
};

TEST_F(ClusteredFleet, FourNodesCompileEachKernelOnceAndAllServersHoldSome) {
  std::vector<Request> requests;
  for (unsigned size = 1; size <= 48; ++size) requests.push_back(request_of(size));
  const std::vector<const Daemon*> nodes = {&member(), &member(), &member(), &member()};
  std::list<std::future<std::vector<Artifact>>> calls;
  for (const Daemon* each : nodes)
    calls.push_back(
        std::async(std::launch::async, [&, each] { return each->client().compile_all(requests); }));
  for (auto& call : calls) {
    for (unsigned size = 1; const Artifact& artifact : call.get())
      EXPECT_EQ(size_in(artifact), size++);
  }

  std::uint64_t compiles = 0;
  for (const Daemon* each : nodes) {
    compiles += each->stats().compiles;
    EXPECT_EQ(each->stats().shared_errors, 0);
  }
  EXPECT_EQ(compiles, requests.size());
  for (const CacheServer& each : servers) {
    EXPECT_FALSE(each.keys("kiln:entry:*").empty());
    EXPECT_TRUE(each.keys("kiln:lease:*").empty());
  }
}

TEST_F(ClusteredFleet, AKeyOnItsWayToAnotherServerIsFollowedAndSoIsALostFirstServer) {
  server::SharedSettings settings;
  settings.url = server::ServerUrl::parse("redis://" + servers[0].address());
  settings.prefix = "{foo}";  // In the last third of the slots.
  settings.timeout = std::chrono::minutes(1);
  server::Link link(settings);
  const auto stores = [&](const std::string& key) {
    return link.ask({{"SET", key, "kept"}, {"MGET", key}}, 2) ==
           server::Redis::Values{"OK", "kept"};
  };
  EXPECT_TRUE(stores("a{foo}"));

  const std::string slot = servers[2].cluster({"KEYSLOT", "foo"});
  servers[1].cluster({"SETSLOT", slot, "IMPORTING", servers[2].cluster({"MYID"})});
  servers[2].cluster({"SETSLOT", slot, "MIGRATING", servers[1].cluster({"MYID"})});
  EXPECT_TRUE(stores("b{foo}"));
  EXPECT_EQ(servers[1].keys("*"), Words{"b{foo}"});
  EXPECT_EQ(servers[2].keys("*"), Words{"a{foo}"});

  servers[0].kill();
  link.ask({{"MGET", "{bar}"}}, 1);  // In the first third.
  EXPECT_TRUE(eventually([&] { return stores("c{foo}"); }));
}

class FullyCoveredFleet : public ClusteredFleet {
 protected:
  FullyCoveredFleet() : ClusteredFleet("yes") {}
};

TEST_F(FullyCoveredFleet, IsDownWhileOneServerIsLost) {
  const Daemon& one = member();
  servers[2].kill();
  ASSERT_TRUE(
      eventually([&] { return says(servers[0].cluster({"INFO"}), {"cluster_state:fail"}); }));
  EXPECT_SAYS(one.kiln({"doctor"}).out, "shared cache is down");
  EXPECT_TRUE(one.wait_for_log("by itself: CLUSTERDOWN"));
}

}  // namespace
}  // namespace kiln::test
