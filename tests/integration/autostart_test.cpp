// A client starts the daemon for its default socket.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <list>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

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

TEST_F(Autostart, ARelativeHostCompilerStartsAtEachClientsFolder) {
  home.link("with/tools/g++", "/usr/bin/g++");
  home.write("without/tools/README", "");
  const std::string source = home.write("k.cu", sized("1"));
  const Words variables = environment({"NVCC_CCBIN=./tools"});
  const auto compile_in = [&](const char* folder) {
    pid_in(run(stats, variables, home.path(folder)));
    return run({stats[0], "compile", source, "--compiler=nvcc", "--target=sm_80"}, variables,
               home.path(folder));
  };
  const Finished with = compile_in("with");
  EXPECT_EQ(with.status, 0) << with.err;
  EXPECT_SAYS(compile_in("without").err, "It needs g++");
}

class AutostartWithToolkits : public Autostart {
 protected:
  // In "1/cuda" and "2/cuda", with an <n.h> that defines N as that number.
  AutostartWithToolkits() {
    for (const std::string number : {"1", "2"}) {
      link_nvrtc(home, number + "/cuda");
      home.write(number + "/cuda/include/n.h", "#define N " + number + '\n');
      for (const char* header : {"cuda_fp16.h", "cuda/std/cstdint"})
        home.write(concat(number, "/cuda/include/", header), "");
    }
    home.write("k.cu", "#include <n.h>\n" + sized("N"));
  }

  unsigned n_with(const std::string& variable, const std::string& folder = ".") {
    const Words variables = environment({"KILN_TOOLKIT=", variable});
    pid_in(run(stats, variables, home.path(folder)));
    const Finished compiled = run({built("bin/kiln"), "compile", home.path("k.cu"),
                                   "--target=compute_90", "-o", home.path("k.ptx")},
                                  variables, home.path(folder));
    EXPECT_EQ(compiled.status, 0) << compiled.err;
    const std::string ptx = read_text(home.path("k.ptx"));
    constexpr std::string_view label = "k_param_0[";
    return static_cast<unsigned>(std::stoul(ptx.substr(ptx.find(label) + label.size())));
  }
};

TEST_F(AutostartWithToolkits, ARelativeCudaHomeStartsAtEachClientsFolder) {
  EXPECT_EQ(n_with("CUDA_HOME=cuda", "1"), 1);
  EXPECT_EQ(n_with("CUDA_HOME=cuda", "2"), 2);
}

TEST_F(AutostartWithToolkits, ADefaultSocketKeepsTheToolkitThatItIsNamedFor) {
  home.link("current", "1/cuda");
  const Words kilnd = {built("bin/kilnd"), "--detach", "--toolkit", home.path("current")};
  ASSERT_EQ(run(kilnd, environment()).status, 0);
  home.link("current", "2/cuda");
  EXPECT_EQ(n_with("KILN_TOOLKIT=" + home.path("1/cuda")), 1);
  EXPECT_EQ(n_with("KILN_TOOLKIT=" + home.path("current")), 2);
}

}  // namespace
}  // namespace kiln::test
