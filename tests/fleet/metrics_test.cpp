#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <list>

#include "base/text.hpp"
#include "tests/fleet/loopback.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

constexpr const char* any_port = "--metrics=127.0.0.1:0";

int port_of(const Daemon& daemon) {
  const std::string_view label = "http://127.0.0.1:";
  const std::string log = daemon.program().err_so_far();
  return std::stoi(log.substr(log.find(label) + label.size()));
}

std::string get(const Daemon& daemon, const std::string& path) {
  return http_exchange(port_of(daemon), "GET " + path + " HTTP/1.1\r\nHost: test\r\n\r\n");
}

TEST(Metrics, CountWhatHappenedAndPassPromtool) {
  const CacheServer server;
  const Daemon daemon({any_port, "--jobs=1", "--shared-unsigned", "--shared-timeout=20",
                       "--shared-cache=redis://" + server.address()});
  const Client client = daemon.client();
  for (int i = 0; i < 3; ++i) std::ignore = client.compile(text_request(sized("1")));
  const HeldCompile held(daemon);
  auto doomed = std::async([&] { return client.compile(text_request(sized("2"))); });
  held.wait_for_start();
  auto queued = std::async([&] { return client.compile(text_request(sized("3"))); });
  EXPECT_TRUE(eventually(
      [&] { return get(daemon, "/metrics").find("\nkiln_queue_depth 1\n") != std::string::npos; }));
  held.signal(SIGKILL);
  doomed.wait();
  queued.wait();

  const std::string response = get(daemon, "/metrics?unused=1");
  EXPECT_SAYS(response, "HTTP/1.1 200 OK", "version=0.0.4",
              "\nkiln_requests_total{origin=\"compiled\"} 2\n",
              "\nkiln_requests_total{origin=\"memory\"} 2\n",
              "\nkiln_requests_total{origin=\"shared\"} 0\n", "\nkiln_request_errors_total 1\n",
              "\nkiln_hit_duration_seconds_bucket{le=\"+Inf\"} 2\n",
              "\nkiln_compile_duration_seconds_count 2\n", "\nkiln_worker_restarts_total 1\n",
              "\nkiln_queue_depth 0\n", "\nkiln_shared_up 1\n", "\nkiln_shared_errors_total 0\n",
              concat("\nkiln_cache_bytes{tier=\"disk\"} ", client.stats().cache_bytes, '\n'));
  EXPECT_SAYS(daemon.kiln({"stats"}).out, "2 (2 memory)", "99% within", "Compile time saved",
              "up; errors: 0");
  EXPECT_SAYS(daemon.kiln({"stats", "--json"}).out, R"("memory": 2)", R"("worker_restarts": 1)");

  const TempDir dir;
  const auto check = [&](const std::string& text) {
    return run({"sh", "-c", R"(exec "$0" check metrics <"$1")", program_among({"promtool"}),
                dir.write("text", text)});
  };
  const std::string body = response.substr(response.find("\r\n\r\n") + 4);
  const Finished verdict = check(body);
  EXPECT_EQ(verdict.status, 0) << verdict.out << verdict.err;
  EXPECT_NE(check(body + "no_help_text 1\n").status, 0);
}

TEST(Metrics, TheTimeSavedIsThatOfTheCompileEvenAfterARestart) {
  Daemon daemon;
  for (int i = 0; i < 2; ++i) std::ignore = daemon.client().compile(text_request(sized("1")));
  const Stats before = daemon.stats();
  EXPECT_GT(before.seconds_saved, 0);
  EXPECT_LE(before.seconds_saved, before.compile_latencies.total_seconds);
  daemon.restart();
  std::ignore = daemon.client().compile(text_request(sized("1")));
  EXPECT_EQ(daemon.stats().seconds_saved, before.seconds_saved);
}

TEST(Metrics, ADaemonIsLiveThroughoutAndReadyOnlyWhileItCanServe) {
  const Daemon useless({any_port, "--no-toolkit-search"}, {"KILN_TOOLKIT="});
  EXPECT_SAYS(get(useless, "/healthz"), " 200 ");
  EXPECT_SAYS(get(useless, "/readyz"), " 503 ", "neither a CUDA toolkit nor a bundle");

  const Daemon daemon({any_port});
  EXPECT_SAYS(get(daemon, "/readyz"), " 200 ");
  const HeldCompile held(daemon);
  auto in_hand = std::async([&] { return daemon.client().compile(text_request(sized("1"))); });
  held.wait_for_start();
  ::kill(daemon.program().pid(), SIGTERM);
  ASSERT_TRUE(daemon.wait_for_log("Stopping"));
  EXPECT_SAYS(get(daemon, "/readyz"), " 503 ", "stopping");
  EXPECT_SAYS(get(daemon, "/healthz"), " 200 ");
  held.release();
  EXPECT_EQ(in_hand.get().origin(), Origin::compiled);
}

TEST(Metrics, BadAndStalledRequestsKeepOutNoProbe) {
  const Daemon daemon({any_port});
  const int port = port_of(daemon);
  std::list<Descriptor> stalled;
  for (int i = 0; i < 40; ++i) stalled.push_back(connect_to_loopback(port));
  EXPECT_SAYS(get(daemon, "/"), " 404 ", "/metrics");
  EXPECT_SAYS(http_exchange(port, "DELETE /metrics HTTP/1.1\r\n\r\n"), " 405 ");
  EXPECT_SAYS(http_exchange(port, "\x16\x03 nonsense\r\n\r\n"), " 400 ");
  EXPECT_TRUE(http_exchange(port, "HEAD /healthz HTTP/1.0\r\n\r\n").ends_with("close\r\n\r\n"));
  EXPECT_EQ(read_until_closed(stalled.front().get(), Clock::now() + std::chrono::minutes(1)), "");

  const TempDir dir;
  for (const auto& [address, complaint] :
       {std::pair(concat("127.0.0.1:", port), "Address already in use"),
        {"9464", "HOST:PORT"},
        {"127.0.0.1:65536", "HOST:PORT"}}) {
    EXPECT_SAYS(run({built("bin/kilnd"), "--idle-exit=0.001", "--socket", dir.path("socket"),
                     "--metrics", address})
                    .err,
                complaint);
  }

  const Words inherited = {"XDG_RUNTIME_DIR=" + dir.path(), "KILN_CACHE_DIR=" + dir.path("cache"),
                           concat("KILN_METRICS=127.0.0.1:", port)};
  EXPECT_EQ(run({built("bin/kiln"), "list"}, inherited).status, 0) << "it does without metrics";
  EXPECT_EQ(run({built("bin/kiln"), "stop"}, inherited).status, 0);
}

}  // namespace
}  // namespace kiln::test
