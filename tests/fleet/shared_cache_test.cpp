// Daemons that share nothing but a real Redis or Valkey server.

#include <gtest/gtest.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <future>
#include <list>

#include "base/text.hpp"
#include "server/daemon/store/fleet/link.hpp"
#include "tests/fleet/loopback.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

const std::string secret = "the secret of this fleet";
constexpr const char* waiting = "Waiting for another node's compile";

Request request_of(unsigned size) {
  return text_request(sized(std::to_string(size)));
}

std::future<Artifact> ask(const Daemon& daemon, const Request& request) {
  return std::async(std::launch::async,
                    [&daemon, request] { return daemon.client().compile(request); });
}

Origin origin_of(const Daemon& daemon, unsigned size) {
  const Artifact artifact = daemon.client().compile(request_of(size));
  EXPECT_EQ(size_in(artifact), size);
  return artifact.origin();
}

class Fleet : public ::testing::Test {
 protected:
  // Patient by default, so that a busy test machine is not taken for an outage.
  Daemon& node(Words flags = {}, const Words& variables = {},
               const std::string& kilnd = built("bin/kilnd")) {
    Words environment = {"KILN_SHARED_CACHE=redis://" + server.address(),
                         "KILN_SHARED_SECRET=" + secret, "KILN_SHARED_TIMEOUT=20"};
    environment.insert(environment.end(), variables.begin(), variables.end());
    return nodes_.emplace_back(std::move(flags), environment, kilnd);
  }

  static std::string entry_of(const Daemon& daemon, unsigned size) {
    return concat("kiln:entry:{", daemon.client().compile(request_of(size)).key(), '}');
  }

  [[nodiscard]] long lookups() const {
    const std::string info = server.run({"INFO", "commandstats"}).at(0).value();
    const std::string_view label = "cmdstat_mget:calls=";
    return std::stol(info.substr(info.find(label) + label.size()));
  }

  CacheServer server;
  TempDir dir;

 private:
  std::list<Daemon> nodes_;
};

TEST_F(Fleet, SixteenNodesCompileTwentyKernelsTwentyTimesInAll) {
  std::vector<const Daemon*> nodes;
  for (int i = 0; i < 16; ++i) {
    const fs::path tree = dir.path(concat("install-", i));
    fs::create_directory(tree);
    for (const char* part : {"bin", "share"})
      fs::copy(built(part), tree / part,
               fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    nodes.push_back(&node({}, {}, tree / "bin/kilnd"));
  }
  std::vector<Request> requests = {{.source = Source::library("saxpy"), .target = "sm_90a"}};
  for (unsigned size = 1; size < 20; ++size) requests.push_back(request_of(size));

  std::list<std::future<std::vector<Artifact>>> calls;
  for (const Daemon* each : nodes)
    calls.push_back(
        std::async(std::launch::async, [&, each] { return each->client().compile_all(requests); }));
  std::vector<Artifact> first;
  for (auto& call : calls) {
    const std::vector<Artifact> artifacts = call.get();
    if (first.empty()) first = artifacts;
    EXPECT_TRUE(std::ranges::equal(artifacts, first, {}, &Artifact::code, &Artifact::code));
  }
  for (unsigned size = 1; size < 20; ++size) EXPECT_EQ(size_in(first[size]), size);

  std::uint64_t compiles = 0;
  int busy_nodes = 0;
  for (const Daemon* each : nodes) {
    compiles += each->stats().compiles;
    busy_nodes += each->stats().compiles > 0 ? 1 : 0;
  }
  EXPECT_EQ(compiles, 20);
  EXPECT_GT(busy_nodes, 1) << "a node takes a lease only when it can start the compile";
  EXPECT_EQ(server.keys("kiln:entry:*").size(), 20);
  EXPECT_TRUE(server.keys("kiln:lease:*").empty());
}

TEST_F(Fleet, EntriesAreCompressedAndExpireAndLocalHitsNeverAsk) {
  const Daemon& one = node({"--shared-expiry=2h"});
  Daemon& other = node();
  const Artifact compiled = one.client().compile(request_of(1));
  const std::string name = concat("kiln:entry:{", compiled.key(), '}');
  EXPECT_LT(server.run({"GET", name}).at(0).value().size(), compiled.code().size() / 2);
  EXPECT_NEAR(std::stoi(server.run({"TTL", name}).at(0).value()), 7200, 200);
  EXPECT_EQ(origin_of(other, 1), Origin::shared);
  EXPECT_GT(other.stats().seconds_saved, 0);

  other.restart();
  ASSERT_TRUE(other.wait_for_log("is up"));
  const long before = lookups();
  EXPECT_EQ(origin_of(other, 1), Origin::disk);
  EXPECT_EQ(origin_of(other, 1), Origin::memory);
  EXPECT_EQ(lookups(), before + 1) << "only that of the test's own connection";

  std::ignore = one.client().compile(text_request(sized("sizeof __TIME__")));
  EXPECT_EQ(lookups(), before + 2) << "what is never kept is not waited for either";
  EXPECT_EQ(server.keys("*"), Words{name});
}

TEST_F(Fleet, NvccsCodeIsSharedOnlyWhileTheSystemsHeadersAreTheSame) {
  const Words system = {"CPLUS_INCLUDE_PATH=" + dir.path("include")};
  const auto on_a_new_node = [&] {
    return node({}, system).client().compile(text_request("#include <acme.h>\n" + sized("N")));
  };
  dir.write("include/acme.h", "#define N 1\n");
  const Artifact first = on_a_new_node();
  const Artifact shared = on_a_new_node();
  EXPECT_EQ(shared.origin(), Origin::shared);
  EXPECT_EQ(shared.compiler(), "nvcc");
  EXPECT_EQ(shared.key(), first.key());

  dir.write("include/acme.h", "#define N 2\n");
  const Artifact upgraded = on_a_new_node();
  EXPECT_EQ(upgraded.origin(), Origin::compiled);
  EXPECT_EQ(size_in(upgraded), 2);
  EXPECT_NE(upgraded.key(), first.key());
  const Artifact shared_again = on_a_new_node();
  EXPECT_EQ(shared_again.origin(), Origin::shared);
  EXPECT_EQ(size_in(shared_again), 2);
}

TEST_F(Fleet, ALeaseIsRenewedWhileItsHolderLivesAndTakenOverWhenItDies) {
  Daemon& holder = node({"--shared-timeout=0.5"});
  const Daemon& one = node();
  const Daemon& other = node();
  const HeldCompile held(holder);
  const TempDir files;
  const Words command = {"compile", files.write("source.cu", sized("5")), "--target=sm_90a",
                         "--json"};
  const Program doomed(holder.command(command));
  held.wait_for_start();
  Program first(one.command(command));
  Program second(other.command(command));
  ASSERT_TRUE(one.wait_for_log(waiting) && other.wait_for_log(waiting));

  const std::string lease = server.keys("kiln:lease:*").at(0);
  int left = 3000;
  ASSERT_TRUE(eventually([&] {
    const int before = std::exchange(left, std::stoi(server.run({"PTTL", lease}).at(0).value()));
    return left > before;
  }));
  EXPECT_EQ(one.stats().compiles + other.stats().compiles, 0);

  holder.kill();
  EXPECT_SAYS(first.wait().out + second.wait().out, R"("origin": "compiled")",
              R"("origin": "shared")");
  EXPECT_EQ(one.stats().compiles + other.stats().compiles, 1);
}

TEST_F(Fleet, ACompileErrorReachesTheWaitersAndACrashDoesNot) {
  const Daemon& holder = node();
  const Daemon& waiter = node();
  const Request wrong = text_request(storing("misspelt"));
  {
    const HeldCompile held(holder);
    auto first = ask(holder, wrong);
    held.wait_for_start();
    auto second = ask(waiter, wrong);
    ASSERT_TRUE(waiter.wait_for_log(waiting));
    held.release();
    EXPECT_ERROR(first.get(), compile_failed, "misspelt");
    EXPECT_ERROR(second.get(), compile_failed, "misspelt");
  }
  EXPECT_EQ(waiter.stats().compiles, 0);
  EXPECT_NEAR(std::stoi(server.run({"TTL", server.keys("*").at(0)}).at(0).value()), 31, 30);

  const HeldCompile held(holder);
  auto first = ask(holder, request_of(2));
  held.wait_for_start();
  auto second = ask(waiter, request_of(2));
  ASSERT_TRUE(waiter.wait_for_log(waiting, 2));
  held.signal(SIGKILL);
  EXPECT_ERROR(first.get(), worker_crashed, "SIGKILL");
  EXPECT_EQ(size_in(second.get()), 2);
}

TEST_F(Fleet, WhatIsCompiledElsewhereWhileItWaitsInTheQueueIsFetched) {
  const Daemon& other = node();
  for (unsigned size = 0;
       const Words& flags : {Words{"--jobs=1"}, Words{"--jobs=1", "--shared-read-only"}}) {
    const Daemon& busy = node(flags);
    const HeldCompile held(busy);
    auto first = ask(busy, request_of(++size));
    held.wait_for_start();
    auto queued = ask(busy, request_of(++size));
    ASSERT_TRUE(eventually([&] { return busy.stats().queued == 1; }));
    EXPECT_EQ(origin_of(other, size), Origin::compiled);
    held.release();
    EXPECT_EQ(first.get().origin(), Origin::compiled);
    EXPECT_EQ(queued.get().origin(), Origin::shared);
  }
}

TEST_F(Fleet, ALeaseThatNeverEndsHoldsANodeUpForOneCompileTimeout) {
  const std::string key = Daemon().client().compile(request_of(1)).key();
  server.run({"SET", concat("kiln:lease:{", key, '}'), "nobody's"});
  EXPECT_EQ(origin_of(node({"--compile-timeout=3"}), 1), Origin::compiled);
}

TEST_F(Fleet, AServerThatStopsFreezesOrIsFlushedInMidCompileFailsNoRequest) {
  const Daemon& holder = node({"--shared-timeout=0.5"});
  const Daemon& waiter = node({"--shared-timeout=0.5"});
  const std::vector<std::array<std::function<void()>, 2>> faults = {
      {[&] { server.run({"FLUSHALL"}); }, [] {}},
      {[&] { server.signal(SIGSTOP); }, [&] { server.signal(SIGCONT); }},
      {[&] { server.kill(); }, [&] { server.start(); }}};
  unsigned size = 0;
  for (int round = 0; const auto& [strike, mend] : faults) {
    const HeldCompile held(holder);
    auto first = ask(holder, request_of(++size));
    held.wait_for_start();
    auto second = ask(waiter, request_of(size));
    ASSERT_TRUE(waiter.wait_for_log(waiting, ++round));
    strike();
    EXPECT_EQ(size_in(second.get()), size);
    held.release();
    EXPECT_EQ(size_in(first.get()), size);

    EXPECT_EQ(origin_of(waiter, ++size), Origin::compiled);
    EXPECT_EQ(waiter.stats().shared_errors, round - 1);

    mend();
    ASSERT_TRUE(eventually(
        [&] { return holder.stats().shared_cache + waiter.stats().shared_cache == "upup"; }));
    EXPECT_EQ(origin_of(holder, ++size), Origin::compiled);
    EXPECT_EQ(origin_of(waiter, size), Origin::shared);
  }
}

TEST_F(Fleet, ARequestsExchangesShareOneTimeoutAndThenNoneIsTried) {
  server::SharedSettings settings;
  settings.url.host = server.socket();
  settings.timeout = std::chrono::hours(1);
  server::Link link(settings);
  server::TimeBudget time_left = settings.timeout;
  EXPECT_TRUE(link.ask({{"BLPOP", "nothing", "0.1"}}, 1, time_left));
  EXPECT_LE(time_left, settings.timeout - std::chrono::milliseconds(100));

  server.signal(SIGSTOP);
  time_left = std::chrono::milliseconds(50);
  EXPECT_FALSE(link.ask({{"MGET", "k"}}, 1, time_left));
  EXPECT_FALSE(link.ask({{"MGET", "k"}}, 1)) << "trying would take an hour";
  EXPECT_EQ(link.errors(), 1);
  server.kill();
}

TEST_F(Fleet, ThreadsThatAskAtOnceEachGetTheirOwnAnswerOrRefusal) {
  server::SharedSettings settings;
  settings.url.host = server.socket();
  settings.timeout = std::chrono::minutes(1);
  server::Link link(settings);
  std::list<std::jthread> threads;
  for (int i = 0; i < 16; ++i) {
    threads.emplace_back([&link, i] {
      for (int round = 0; round < 50; ++round) {
        const std::string word = concat(i, '-', round);
        const auto answer = link.ask({{round % 5 == 0 ? "NONSENSE" : "ECHO", word}}, 1);
        EXPECT_EQ(answer ? answer->front() : "refused", round % 5 == 0 ? "refused" : word);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(link.errors(), 160);
}

TEST_F(Fleet, AServerThatHasBecomeAReplicaOrSendsTooMuchIsAnOutage) {
  const Daemon& one = node();
  server.run({"SETRANGE", entry_of(one, 1), "70000000", "damage"});
  const Daemon& other = node();
  EXPECT_EQ(origin_of(other, 1), Origin::compiled);
  EXPECT_TRUE(other.wait_for_log("compiles by itself: it sends an overlong value"));

  const CacheServer primary;
  server.run({"REPLICAOF", "127.0.0.1", primary.port()});
  EXPECT_EQ(origin_of(one, 2), Origin::compiled);
  EXPECT_TRUE(one.wait_for_log("compiles by itself: READONLY"));
}

TEST_F(Fleet, ADaemonStartedByHandListensWhereClientsWithItsVariablesLook) {
  const Words variables = {"XDG_RUNTIME_DIR=" + dir.path(), "KILN_CACHE_DIR=" + dir.path("cache"),
                           "KILN_SHARED_CACHE=redis://" + server.address(),
                           "KILN_SHARED_SECRET=" + secret};
  const Program daemon({built("bin/kilnd")}, variables);
  EXPECT_TRUE(eventually([&] { return run({built("bin/kiln"), "ping"}, variables).status == 0; }));
  EXPECT_EQ(run({built("bin/kiln"), "ping"}, {variables[0]}).status, 3);
}

TEST_F(Fleet, AFullServerStillServesAndAClosedIdleConnectionIsNoOutage) {
  const Daemon& one = node();
  const Daemon& other = node();
  EXPECT_EQ(origin_of(one, 1), Origin::compiled);
  server.run({"CLIENT", "KILL", "TYPE", "normal"});
  server.run({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_EQ(origin_of(other, 1), Origin::shared);
  EXPECT_EQ(other.stats().shared_errors, 0);
  EXPECT_EQ(origin_of(other, 2), Origin::compiled);
  EXPECT_GT(other.stats().shared_errors, 0);
  EXPECT_TRUE(other.wait_for_log("OOM"));
}

TEST_F(Fleet, AForgedMovedOrDamagedEntryIsACountedMiss) {
  const Daemon& honest = node();
  const Daemon& victim = node();
  entry_of(node({}, {"KILN_SHARED_SECRET=another fleet's secret"}), 1);
  entry_of(node({"--shared-unsigned"}, {"KILN_SHARED_SECRET="}), 2);
  server.run({"RENAME", entry_of(honest, 30), entry_of(honest, 3)});
  server.run({"SETRANGE", entry_of(honest, 4), "100", "damage"});
  server.run({"SET", entry_of(honest, 5), "KSHR"});
  for (unsigned size = 1; size <= 5; ++size) {
    EXPECT_EQ(origin_of(victim, size), Origin::compiled);
    EXPECT_EQ(victim.stats().shared_rejections, size);
  }
  EXPECT_EQ(origin_of(honest, 1), Origin::shared) << "the recompile mends it";
}

TEST_F(Fleet, AReadOnlyNodeWaitsAndFetchesWithAUserThatCanOnlyRead) {
  server.run({"ACL", "SETUSER", "reader", "on", ">p", "~kiln:*", "+mget"});
  const Daemon& writer = node();
  const Daemon& reader =
      node({"--shared-read-only", "--shared-cache=redis://reader:p@" + server.address()});
  EXPECT_EQ(origin_of(reader, 1), Origin::compiled);
  EXPECT_TRUE(server.keys("*").empty());

  const HeldCompile held(writer);
  auto first = ask(writer, request_of(2));
  held.wait_for_start();
  auto second = ask(reader, request_of(2));
  ASSERT_TRUE(reader.wait_for_log(waiting));
  held.release();
  EXPECT_EQ(first.get().origin(), Origin::compiled);
  EXPECT_EQ(second.get().origin(), Origin::shared);
  EXPECT_EQ(reader.stats().shared_errors, 0);
  EXPECT_EQ(origin_of(node({"--no-compile"}), 2), Origin::shared);
}

TEST_F(Fleet, LoginsDatabasesAndPrefixesWorkAndNoSecretIsShownOrInherited) {
  const std::string password = "hush@/: word";
  server.run({"ACL", "SETUSER", "fleet", "on", '>' + password, "~team:*", "+mget", "+set", "+del",
              "+pexpire", "+select"});
  const Daemon& by_url = node(
      {"--shared-prefix=team:"},
      {concat("KILN_SHARED_CACHE=redis://fleet:hush%40%2f%3A%20word@", server.address(), "/3")});
  const Daemon& by_files = node(
      {"--shared-prefix=team:", concat("--shared-cache=unix://fleet@", server.socket(), "?db=3"),
       "--shared-password-file", dir.write("password", password + "\r\n"), "--shared-secret-file",
       dir.write("secret", secret + '\n')},
      {"KILN_SHARED_SECRET="});
  const Daemon& mistaken = node({"--shared-cache=redis://fleet:hush-wrong@" + server.address()});
  EXPECT_EQ(origin_of(by_url, 1), Origin::compiled);
  EXPECT_EQ(origin_of(by_files, 1), Origin::shared);
  EXPECT_EQ(origin_of(mistaken, 1), Origin::compiled);
  EXPECT_TRUE(mistaken.wait_for_log("WRONGPASS"));
  EXPECT_SAYS(server.run({"INFO", "keyspace"}).at(0).value(), "db3:keys=1,");
  EXPECT_TRUE(server.keys("*").empty());

  std::string shown = read_text(concat("/proc/", Workers::of(by_url).fork_server, "/environ"));
  for (const Daemon* each : {&by_url, &by_files, &mistaken})
    shown += each->program().err_so_far() + each->kiln({"stats"}).out + each->kiln({"doctor"}).out;
  EXPECT_EQ(shown.find("hush"), std::string::npos);
  EXPECT_EQ(shown.find(secret), std::string::npos);
}

// It signs itself, and its key is at `path` + ".key".
std::string make_certificate(std::string path) {
  EXPECT_EQ(run({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
                 "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path + ".key", "-out", path})
                .status,
            0);
  return path;
}

TEST_F(Fleet, TlsChecksWhoseCertificateItIsOnBothSides) {
  const std::string servers = make_certificate(dir.path("server"));
  const std::string ours = make_certificate(dir.path("node"));
  const std::string port = free_port();
  const CacheServer secure({"--tls-port", port, "--tls-cert-file", servers, "--tls-key-file",
                            servers + ".key", "--tls-ca-cert-file", ours});
  const std::string url = "--shared-cache=rediss://127.0.0.1:" + port;
  const std::string trust = "--shared-ca-file=" + servers;
  const std::string both =
      "--shared-cert-file=" + dir.write("both", read_text(ours) + read_text(ours + ".key"));
  const Daemon& one =
      node({url, trust, "--shared-cert-file", ours, "--shared-key-file", ours + ".key"});
  EXPECT_EQ(origin_of(one, 1), Origin::compiled);
  EXPECT_EQ(origin_of(node({url, trust, both}), 1), Origin::shared);

  for (const auto& [flags, complaint] : std::vector<std::pair<Words, const char*>>{
           {{url, both}, "verify failed"},
           {{"--shared-cache=rediss://localhost:" + port, trust, both}, "not for localhost"},
           {{url, trust, "--shared-cert-file", ours}, "its key cannot be used"},
           {{url, trust}, "is down"}}) {
    const Daemon& refused = node(flags);
    EXPECT_EQ(origin_of(refused, 1), Origin::compiled);
    EXPECT_TRUE(refused.wait_for_log(complaint));
  }
}

TEST_F(Fleet, DoctorReportsAServerThatIsDown) {
  const Daemon& one = node({"--no-compile"});
  EXPECT_EQ(one.kiln({"doctor"}).out.find("shared cache"), std::string::npos);
  server.kill();
  EXPECT_SAYS(one.kiln({"doctor"}).out, "shared cache is down");
  const Daemon& other = node({"--no-compile"});
  ASSERT_TRUE(other.wait_for_log("is down"));
  const Finished doctor = other.kiln({"doctor"});
  EXPECT_EQ(doctor.status, 1);
  EXPECT_SAYS(doctor.out, "shared cache is down");
}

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

TEST(SharedFlags, BadOnesAreWrongUsageAndQuoteNoPassword) {
  const TempDir dir;
  const std::string server = "--shared-cache=unix://:hush@" + dir.path("nothing");
  const std::string good = "--shared-secret-file=" + dir.write("good", secret);
  for (const auto& [flags, complaint] : std::vector<std::pair<Words, const char*>>{
           {{server}, "--shared-unsigned"},
           {{server, good, "--shared-unsigned"}, "leave out"},
           {{server, "--shared-secret-file", dir.write("short", "hush")}, "16 bytes"},
           {{server, good, "--shared-password-file", dir.write("empty", "\n")}, "is empty"},
           {{server, good, "--shared-expiry=0"}, "more than 0"},
           {{server, good, "--shared-ca-file=ca"}, "rediss://"},
           {{server, good, "--shared-key-file=key"}, "needs --shared-cert-file"},
           {{"--shared-cache=http://:hush@localhost", good}, "no known kind"},
           {{"--shared-cache=redis://user:hush", good}, "bad port"},
           {{"--shared-cache=redis://:hush%zz@localhost", good}, "bad % escape"},
           {{"--shared-cache=redis://:hush@localhost/first", good}, "bad database"},
           {{"--shared-secret=hush"}, "Not --shared-secret."},
           {{"--shared_cache", "redis://:hush@localhost"}, "Not --shared_cache."},
           {{"--shared-cache=unix://hush", good}, "bad path"}}) {
    Words command = {built("bin/kilnd"), "--idle-exit=0.001", "--socket",
                     dir.path("socket"), "--cache-dir",       dir.path("cache")};
    command.insert(command.end(), flags.begin(), flags.end());
    const Finished refused = run(command);
    EXPECT_EQ(refused.status, 2) << complaint;
    EXPECT_SAYS(refused.err, complaint);
    EXPECT_EQ(refused.err.find("hush"), std::string::npos) << refused.err;
  }
}

TEST(SharedFlags, UrlsAreReadAsRedisClientsReadThem) {
  const auto fields = [](std::string_view text) {
    const server::ServerUrl url = server::ServerUrl::parse(text);
    return concat(url.user, '|', url.password, '|', url.shown(), '|', url.database,
                  url.tls ? "|tls" : "");
  };
  EXPECT_EQ(fields("redis://cache"), "||cache:6379|0");
  EXPECT_EQ(fields("rediss://word@cache:1/"), "|word|cache:1|0|tls");
  EXPECT_EQ(fields("redis://me:a@b/c@[::1]:7/15"), "me|a@b/c|[::1]:7|15");
  EXPECT_EQ(fields("redis://[::1]"), "||[::1]:6379|0");
  EXPECT_EQ(fields("unix:///run/a@b%20c?db=2"), "||/run/a@b c|2");
}

}  // namespace
}  // namespace kiln::test
