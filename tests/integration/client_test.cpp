// libkiln against a real daemon, up to the point where a GPU would be needed.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <list>
#include <set>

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

// The default socket and cache, in a folder of the test's own.
class Autostart : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const int pid : started) ::kill(pid, SIGTERM);
    for (const int pid : started) EXPECT_TRUE(eventually([&] { return !is_alive(pid); }));
  }

  [[nodiscard]] Words environment(Words more = {}) const {
    more.insert(more.begin(), {"XDG_RUNTIME_DIR=" + home.path(), "KILN_IDLE_EXIT=60",
                               "XDG_CACHE_HOME=" + home.path("cache")});
    return more;
  }

  int pid_in(const Finished& report) {
    EXPECT_EQ(report.status, 0) << report.err;
    return *started.insert(std::stoi(report.out.substr(report.out.find("pid ") + 4))).first;
  }

  const Words stats = {built("bin/kiln"), "stats"};
  TempDir home;
  std::set<int> started;
};

TEST_F(Autostart, RacingClientsEndUpWithOneDaemon) {
  std::list<Program> clients;
  for (int i = 0; i < 64; ++i) clients.emplace_back(stats, environment());
  for (Program& client : clients) pid_in(client.wait());
  EXPECT_EQ(started.size(), 1);
}

TEST_F(Autostart, WhatItMakesIsPrivateUnderAnyUmask) {
  namespace fs = std::filesystem;
  for (const std::string mask : {"0", "777"}) {
    const TempDir folder;
    pid_in(run({"sh", "-c", "umask " + mask + " && exec \"$0\" stats", stats[0]},
               environment({"XDG_RUNTIME_DIR=" + folder.path(),
                            "XDG_CACHE_HOME=" + folder.path("cache")})));
    for (const fs::directory_entry& made : fs::recursive_directory_iterator(folder.path()))
      EXPECT_EQ(made.status().permissions(), fs::perms(made.is_directory() ? 0700 : 0600)) << made;
  }
}

TEST_F(Autostart, TheDaemonInheritsSettingsButNoDescriptorOrFolder) {
  const std::string file = home.write("open-file", "");
  const Finished finished = run({"sh", "-c", R"(exec "$0" stats 7<"$1" <"$1")", stats[0], file},
                                environment({"KILN_JOBS=3"}), home.path());
  EXPECT_SAYS(finished.out, "3 compiles at once");
  const std::string process = concat("/proc/", pid_in(finished));
  for (const auto& entry : std::filesystem::directory_iterator(process + "/fd")) {
    const std::string target = real_path(entry.path()).value_or("");
    EXPECT_NE(target, file);
    EXPECT_FALSE(target.ends_with("/out") || target.ends_with("/err")) << target;
  }
  EXPECT_EQ(real_path(process + "/cwd"), "/");
}

TEST_F(Autostart, TheDaemonDoesNotKeepTheOneCoreOfItsStarter) {
  const auto cores_of = [](const std::string& process) {
    const std::string status = read_text("/proc/" + process + "/status");
    const std::size_t start = status.find("Cpus_allowed_list:") + 19;
    return status.substr(start, status.find('\n', start) - start);
  };
  const std::string core = std::to_string(std::stoi(cores_of("self")));
  if (core == cores_of("self")) GTEST_SKIP() << "There is one core";
  const int pid = pid_in(run({"taskset", "-c", core, stats[0], "stats"}, environment()));
  EXPECT_NE(cores_of(std::to_string(pid)), core);
}

TEST_F(Autostart, TheDaemonShedsItsStartersSoftLimits) {
  const int pid =
      pid_in(run({"prlimit", "--cpu=100:", "--fsize=1000000:", stats[0], "stats"}, environment()));
  for (const auto resource : {RLIMIT_CPU, RLIMIT_FSIZE}) {
    rlimit limit{};
    ASSERT_EQ(::prlimit(pid, resource, nullptr, &limit), 0);
    EXPECT_EQ(limit.rlim_cur, limit.rlim_max);
  }
}

TEST_F(Autostart, TheDaemonGivesWayToAClientWithHigherHardLimitsButNotToOneWithLower) {
  const auto daemon_after = [&](Words launcher) {
    launcher.insert(launcher.end(), {stats[0], "compile", "saxpy", "--target=sm_80"});
    EXPECT_EQ(run(launcher, environment()).status, 0);
    return pid_in(run(stats, environment()));
  };
  const int limited = daemon_after({"prlimit", "--cpu=100"});
  EXPECT_EQ(daemon_after({"prlimit", "--cpu=100"}), limited);
  const int unlimited = daemon_after({});
  EXPECT_NE(unlimited, limited);
  EXPECT_EQ(daemon_after({"nice", "prlimit", "--cpu=100"}), unlimited);
}

TEST_F(Autostart, ALimitThatFailsCompilesCountsForMoreThanAClientsPriority) {
  for (const char* limit : {"--stack=1000000", "--fsize=100000000"}) {
    const int limited = pid_in(run({"/usr/bin/prlimit", limit, stats[0], "stats"}, environment()));
    const Words niced = {"/usr/bin/nice", stats[0], "compile", "saxpy", "--target=sm_80"};
    EXPECT_EQ(run(niced, environment()).status, 0);
    EXPECT_NE(pid_in(run(stats, environment())), limited) << limit;
    EXPECT_EQ(run({stats[0], "stop"}, environment()).status, 0);
  }
}

TEST_F(Autostart, TheDaemonEndsOnceItsInstallationIsDeleted) {
  const TempDir tree;
  for (const char* part : {"bin", "lib", "share"})
    std::filesystem::copy(
        built(part), tree.path(part),
        std::filesystem::copy_options::recursive | std::filesystem::copy_options::copy_symlinks);
  const int pid =
      pid_in(run({tree.path("bin/kiln"), "stats"}, environment({"KILN_IDLE_EXIT=600"})));
  std::filesystem::remove_all(tree.path("bin"));
  EXPECT_TRUE(eventually([&] { return !is_alive(pid); }));
}

TEST_F(Autostart, TheDaemonExitsWhenIdleAndTheNextClientStartsAnother) {
  const int first = pid_in(run(stats, environment({"KILN_IDLE_EXIT=1"})));
  ASSERT_TRUE(eventually([&] { return !is_alive(first); }));
  started.clear();
  EXPECT_NE(pid_in(run(stats, environment())), first);
}

TEST_F(Autostart, ProjectsWithDifferentLibrariesGetDifferentDaemons) {
  home.write("one/mine.cu", sized("1"));
  home.write("two/mine.cu", sized("2"));
  std::set<std::string> cubins;
  for (const char* library : {"one", "two"}) {
    const Words own = environment({"KILN_LIBRARY=" + home.path(library)});
    pid_in(run(stats, own));
    EXPECT_EQ(
        run({stats[0], "compile", "mine", "--target=sm_80", "-o", home.path("out")}, own).status,
        0);
    cubins.insert(read_text(home.path("out")));
  }
  EXPECT_EQ(started.size(), 2);
  EXPECT_EQ(cubins.size(), 2);
}

TEST_F(Autostart, IsOffForPingAndStopAndOnRequestAndSaysWhyItFailed) {
  EXPECT_EQ(run({stats[0], "ping"}, environment()).status, 3);
  EXPECT_EQ(run({stats[0], "stop"}, environment()).status, 3);
  EXPECT_EQ(run(stats, environment({"KILN_AUTOSTART=0"})).status, 3);

  const Finished failed = run(stats, environment({"KILN_CACHE_SIZE=lots"}));
  EXPECT_EQ(failed.status, 3);
  EXPECT_SAYS(failed.err, "Cannot start", "'lots' is not a size");
}

}  // namespace
}  // namespace kiln::test
