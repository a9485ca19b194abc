// Daemons that share nothing but a real Redis or Valkey server.

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <list>

#include "base/text.hpp"
#include "server/daemon/store/fleet/link.hpp"
#include "tests/fleet/fleet.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/linking.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* waiting = "Waiting for another node's compile";

std::future<Artifact> ask(const Daemon& daemon, const Request& request) {
  return std::async(std::launch::async,
                    [&daemon, request] { return daemon.client().compile(request); });
}

Origin origin_of(const Daemon& daemon, unsigned size) {
  const Artifact artifact = daemon.client().compile(request_of(size));
  EXPECT_EQ(size_in(artifact), size);
  return artifact.origin();
}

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

TEST_F(Fleet, ALinkAndEachOfItsInputsAreBuiltOnceForAll) {
  const Daemon& first = node();
  const Daemon& second = node();
  const Request request = linking(stores_value, {Source::text(giving("1"))});
  auto call = ask(first, request);
  const Artifact artifact = second.client().compile(request);
  EXPECT_TRUE(call.get().code() == artifact.code());
  EXPECT_EQ(first.stats().compiles + second.stats().compiles, 3);

  const Daemon& third = node();
  EXPECT_EQ(third.client().compile(request).origin(), Origin::shared);
  std::ignore = third.client().compile(linking(stores_value, {Source::text(giving("2"))}));
  EXPECT_EQ(third.stats().compiles, 2);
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

}  // namespace
}  // namespace kiln::test
