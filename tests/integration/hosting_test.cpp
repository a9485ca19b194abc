// The daemon as a service: other users, JSON logs, and life as a container's first process.

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <future>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A kilnd that `launcher` starts, with its socket in a folder that it has to make.
class Hosted {
 public:
  Hosted(const Words& launcher, const Words& flags, const Words& environment = {}) {
    fs::permissions(home_.path(), fs::perms::all);
    // The build tree may lie where other users cannot go.
    for (const char* part : {"bin", "lib", "share"}) {
      fs::copy(built(part), home_.path(part),
               fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    }
    program_ = std::make_unique<Program>(
        launcher + Words{home_.path("bin/kilnd")} + flags,
        Words{"KILN_SOCKET=" + socket(), "KILN_CACHE_DIR=" + home_.path("cache"),
              "KILN_ALLOW_UNCONFINED=1", "KILN_IDLE_EXIT=600"} +
            environment,
        home_.path());
  }

  [[nodiscard]] bool listens() const {
    return eventually([&] {
             return log().find("listens on") != std::string::npos || !program_->is_running();
           }) &&
           program_->is_running();
  }

  [[nodiscard]] Finished kiln(const Words& launcher, const Words& arguments,
                              const Words& environment = {}) const {
    return run(launcher + Words{home_.path("bin/kiln"), "--socket", socket()} + arguments,
               environment, home_.path());
  }

  [[nodiscard]] std::string socket() const { return home_.path("run/kiln/socket"); }
  [[nodiscard]] std::string log() const { return program_->err_so_far(); }
  [[nodiscard]] Program& program() { return *program_; }

 private:
  TempDir home_;
  std::unique_ptr<Program> program_;
};

Words as(int user, int group = 7000, const std::string& groups = "7001") {
  return {"setpriv", concat("--reuid=", user), concat("--regid=", group), "--groups=" + groups};
}

class OtherUsers : public ::testing::Test {
 protected:
  void SetUp() override {
    if (run(as(7100) + Words{"true"}).status != 0) GTEST_SKIP() << "Only root can change user.";
  }
};

TEST_F(OtherUsers, AreServedIfListedAndElseRefusedByBothSocketAndDaemon) {
  const Hosted daemon({}, {"--allow-user", "7100", "--allow-user", "daemon"},
                      {"KILN_ALLOW_GROUP=7200:7201"});
  ASSERT_TRUE(daemon.listens()) << daemon.log();
  const fs::path folder = fs::path(daemon.socket()).parent_path();
  for (const fs::path& made : {folder, folder.parent_path()})
    EXPECT_EQ(fs::status(made).permissions(), fs::perms(0711));

  for (const Words& guest : {as(7100), as(1), as(7101, 7200), as(7101, 7000, "7001,7002,7201")}) {
    const Finished served = daemon.kiln(guest, {"compile", "saxpy", "--target=sm_90a"});
    EXPECT_EQ(served.status, 0) << join(guest, " ") << served.err;
  }
  // Ids of users and of groups are apart, and the socket's own group is not a guest.
  for (const Words& stranger : {as(7200), as(7200, 7100), as(7200, 0)}) {
    EXPECT_SAYS(daemon.kiln(stranger, {"stats", "--json"}).out, "permission_denied",
                "--allow-user 7200");
  }

  fs::permissions(daemon.socket(), fs::perms::all);
  const Finished refused = daemon.kiln(as(7200, 7100), {"stats", "--json"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_SAYS(refused.out, "permission_denied", "does not serve user 7200");
}

TEST_F(OtherUsers, SeeOnlyTheirOwnRequestsAndCannotChangeTheCache) {
  const Hosted daemon({}, {"--allow-user=7100", "--allow-user=7101"});
  ASSERT_TRUE(daemon.listens()) << daemon.log();
  const auto compile = [&](int user, const char* define) {
    return daemon.kiln(as(user), {"compile", "saxpy", "--target=sm_80", define}).err;
  };
  EXPECT_EQ(compile(7100, "-DSECRET"), "");
  EXPECT_EQ(compile(7101, "-DOTHER"), "");
  EXPECT_SAYS(compile(7100, "-DSECRET=2"), "SECRET is gone");

  const auto listed = [&](const Words& user) {
    return nlohmann::json::parse(daemon.kiln(user, {"cache", "ls", "--json"}).out)
        .at("entries")
        .size();
  };
  for (const Words& command : {Words{"clear"}, Words{"verify"}, Words{"prune", "--max-size=0"}}) {
    EXPECT_SAYS(daemon.kiln(as(7100), Words{"cache", "--json"} + command).out, "permission_denied");
  }
  EXPECT_EQ(listed(as(7100)), 2);
  EXPECT_EQ(listed(as(7101)), 1);
  EXPECT_EQ(listed({}), 3);
}

TEST_F(OtherUsers, GetASnapshotOnlyForRequestsThatHoldAllThatItCouldRead) {
  const Hosted daemon({}, {"--allow-user=7100", "--jobs=1", "--log-level=debug"});
  ASSERT_TRUE(daemon.listens()) << daemon.log();
  const TempDir dir;
  fs::permissions(dir.path(), fs::perms::all);
  const auto is_cold_for = [&](const Words& user, const std::string& top, const char* size,
                               const char* late) {
    for (const std::string& file :
         {dir.write("late.h", late), dir.write("k.cu", top + "#include <cuda/std/limits>\n" +
                                                           sized(size) + "#include \"late.h\"\n")})
      fs::permissions(file, fs::perms::all);
    const std::size_t start = daemon.log().size();
    EXPECT_EQ(daemon.kiln(user, {"compile", dir.path("k.cu"), "--target=sm_80"}).status, 0);
    return daemon.log().find("with warm headers", start) == std::string::npos;
  };
  EXPECT_TRUE(is_cold_for(as(7100), "", "1", ""));
  EXPECT_FALSE(is_cold_for(as(7100), "", "2", ""));
  EXPECT_TRUE(is_cold_for(as(7100), "", "3", "// edited"));
  EXPECT_TRUE(is_cold_for(as(7100), "// edited\n", "4", ""));
  EXPECT_TRUE(is_cold_for({}, "", "5", ""));
  EXPECT_FALSE(is_cold_for({}, "// edited\n", "6", "// edited"));
}

TEST_F(OtherUsers, GetALibraryKernelsCodeInADumpButNotItsSources) {
  const Hosted daemon({}, {"--allow-user=7100"});
  ASSERT_TRUE(daemon.listens()) << daemon.log();
  const TempDir dumps;
  fs::permissions(dumps.path(), fs::perms::all);
  EXPECT_SAYS(
      daemon
          .kiln(as(7100), {"compile", "saxpy", "--target=sm_80"}, {"KILN_DUMP_DIR=" + dumps.path()})
          .err,
      "lacks the library's sources", "The dump is in");
  const fs::path folder = *fs::directory_iterator(dumps.path());
  EXPECT_TRUE(fs::exists(folder / "code.ptx"));
  EXPECT_FALSE(fs::exists(folder / "sources"));
}

TEST_F(OtherUsers, TrustADaemonOnlyWhenToldAndCannotStopIt) {
  Hosted daemon(as(7300), {"--allow-user=7100"});
  ASSERT_TRUE(daemon.listens()) << daemon.log();
  for (const char* trust : {"KILN_DAEMON_USER=", "KILN_DAEMON_USER=7301"}) {
    const Finished wary = daemon.kiln(as(7100), {"ping"}, {trust});
    EXPECT_EQ(wary.status, 3);
    EXPECT_SAYS(wary.err, "not trusted", "KILN_DAEMON_USER=7300");
  }
  EXPECT_SAYS(daemon.kiln(as(7100), {"stop", "--json"}, {"KILN_DAEMON_USER=7300"}).out,
              "permission_denied", "belongs to user 7300");
  EXPECT_EQ(Client({.socket = daemon.socket(), .daemon_user = "7300"}).stats().compiles, 0U);
  EXPECT_EQ(daemon.kiln(as(7300), {"stop"}).status, 0);
  EXPECT_EQ(daemon.program().wait().status, 0);
}

// The filter stays with one thread and what that starts.
Finished run_without_landlock(const Words& command) {
  return std::async(std::launch::async,
                    [&] {
                      std::array<sock_filter, 4> steps = {
                          {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
                      const sock_fprog filter{.len = steps.size(), .filter = steps.data()};
                      EXPECT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
                      EXPECT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
                      return run(command);
                    })
      .get();
}

TEST(Guests, NeedAKnownNameANamedSocketAndLandlockOrAFlag) {
  const TempDir home;
  const Words kilnd = {built("bin/kilnd"), "--idle-exit=0.001",
                       "--cache-dir=" + home.path("cache")};
  const std::string socket = "--socket=" + home.path("socket");
  struct Case {
    Words flags;
    int status;
    const char* says;
  };
  for (const auto& [flags, status, says] : std::vector<Case>{
           {{socket, "--allow-user=no-such-user"}, 2, "'no-such-user' is neither"},
           {{socket, "--allow-group=4294967296"}, 2, "'4294967296' is neither"},
           {{socket, "--allow-group=4294967295"}, 2, "'4294967295' is neither"},
           {{"--allow-user=7100"}, 2, "name one with --socket"},
           {{socket, "--allow-group=root"}, 2, "--allow-unconfined"},
           {{socket, "--allow-group=root", "--no-compile"}, 0, "listens on"},
           {{socket, "--allow-group=root", "--allow-unconfined"}, 0, "Other users cannot enter"}}) {
    const Finished finished = run_without_landlock(kilnd + flags);
    EXPECT_EQ(finished.status, status) << says;
    EXPECT_SAYS(finished.err, says);
  }
  EXPECT_ERROR(Client({.socket = home.path("socket"), .daemon_user = "no-such-user"}),
               invalid_argument, "daemon_user", "'no-such-user'");
}

TEST(Systemd, IsToldOnceTheDaemonAnswers) {
  const TempDir dir;
  const sockaddr_un address = proto::socket_address(dir.path("notify"));
  const Descriptor listener(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  const Hosted daemon({}, {}, {"NOTIFY_SOCKET=" + dir.path("notify")});
  std::array<char, 64> message{};
  ASSERT_TRUE(eventually([&] {
    return ::recv(listener.get(), message.data(), message.size() - 1, MSG_DONTWAIT) > 0;
  }));
  EXPECT_STREQ(message.data(), "READY=1");
  EXPECT_EQ(daemon.kiln({}, {"ping"}).status, 0);
}

TEST(JsonLog, HasOneObjectALineWhateverTheTextHolds) {
  const TempDir home;
  const std::string odd = "a\",\"level\":\"x\\\t\n\x1b\xff%v";
  const Words kilnd = {built("bin/kilnd"), "--log-format=json", "--idle-exit=0.001",
                       "--cache-dir=" + home.path("cache"), "--socket=" + home.path(odd)};
  std::string log = run(kilnd).err;
  home.write(odd, "A file in the socket's place keeps the daemon from starting.");
  log += run(kilnd).err;

  std::string messages;
  for (const std::string& line : split(log, '\n')) {
    if (line.starts_with("==")) continue;  // A sanitizer's remark.
    const auto object = nlohmann::json::parse(line);
    EXPECT_EQ(object.size(), 3U) << line;
    EXPECT_TRUE(object.contains("time")) << line;
    messages += concat(object.at("level").get<std::string>(), ": ",
                       object.at("message").get<std::string>(), '\n');
  }
  const std::string shown = home.path("a\",\"level\":\"x\\\t \uFFFD\uFFFD%v");
  EXPECT_SAYS(messages, "listens on " + shown, "error: " + shown + " exists");
}

class FirstProcess : public ::testing::Test {
 protected:
  // Runs `script` as process 1, with kilnd's command line as its arguments.
  static Words contained(const std::string& script = "true") {
    return {"unshare", "--pid", "--kill-child",           "--mount-proc",
            "sh",      "-ec",   script + "\nexec \"$@\"", "sh"};
  }

  static int only_child(int parent) {
    std::vector<int> children;
    EXPECT_TRUE(eventually([&] { return (children = children_of(parent)).size() == 1; }));
    return children.at(0);
  }

  void SetUp() override {
    if (run(contained() + Words{"true"}).status != 0) GTEST_SKIP() << "Namespaces need root.";
  }
};

TEST_F(FirstProcess, ReapsOrphansAndServesFromAReadOnlyRootUntilSigterm) {
  Hosted daemon(contained(R"(mkdir run; mount --bind run run; mount -t tmpfs tmpfs /dev/shm
                             mount --rbind . .; mount -o remount,bind,ro "$PWD"
                             mount -o remount,bind,ro /
                             unset HOME XDG_CACHE_HOME XDG_RUNTIME_DIR TMPDIR KILN_CACHE_DIR
                             (sleep 600 &))"),
                {});
  ASSERT_TRUE(daemon.listens()) << daemon.log();
  const int init = only_child(daemon.program().pid());
  int orphans = 0;
  for (const int child : children_of(init)) {
    if (read_text(concat("/proc/", child, "/comm")) == "kilnd\n") continue;
    ++orphans;
    ::kill(child, SIGKILL);
    EXPECT_TRUE(eventually([&] { return !fs::exists(concat("/proc/", child)); }));
  }
  EXPECT_EQ(orphans, 1);
  EXPECT_EQ(size_in(Client({.socket = daemon.socket()}).compile(text_request(sized("12")))), 12U);

  ::kill(init, SIGTERM);
  const Finished finished = daemon.program().wait();
  EXPECT_EQ(finished.status, 0);
  EXPECT_SAYS(finished.err, "no disk cache", "Stopping (SIGTERM)");
  EXPECT_FALSE(fs::exists(daemon.socket()));
}

TEST_F(FirstProcess, EndsOnSigtermDuringStartUpAndPassesOnAFailure) {
  // The daemon inherits the lock on its own socket, and so waits for it.
  Hosted stuck(contained("mkdir -p run/kiln; exec 9>run/kiln/socket.lock; flock 9"), {});
  const int init = only_child(stuck.program().pid());
  ASSERT_TRUE(eventually([&] { return read_text(concat("/proc/", init, "/comm")) == "kilnd\n"; }));
  only_child(init);
  ::kill(init, SIGTERM);
  EXPECT_EQ(stuck.program().wait().status, 128 + SIGTERM);

  const Finished detached = Hosted(contained(), {"--detach"}).program().wait();
  EXPECT_EQ(detached.status, 2);
  EXPECT_SAYS(detached.err, "Leave out --detach");
}

}  // namespace
}  // namespace kiln::test
