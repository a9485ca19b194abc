// No request reaches a file that its sender did not supply, and users' text stays text.

#include <sys/inotify.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include <nlohmann/json.hpp>

#include "base/sandbox_support.hpp"
#include "base/text.hpp"
#include "tests/faults/escapes.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/linking.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/sources.hpp"
#include "tests/support/wire.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

TEST(Trust, ACompilerThatHasBeenTakenOverCanDoNothing) {
  const TempDir dir;
  const std::string secret = dir.write("secret", "intact");
  const Daemon daemon(
      {}, {"LD_PRELOAD=" + built("tests/faults/libescapes.so"), "ESCAPES=" + dir.path()});
  if (!can_confine()) GTEST_SKIP() << "This kernel cannot confine a compile.";

  const auto take_over = [&](const Request& request, long new_filters, int escapes) {
    const int fork = Workers::of(daemon).next_fork;
    const long filters = status_field(fork, "Seccomp_filters") + new_filters;
    auto confined = std::async([&] { return daemon.client().compile(request); });
    ASSERT_TRUE(eventually([&] { return status_field(fork, "Seccomp_filters") == filters; }));
    EXPECT_EQ(status_field(fork, "NoNewPrivs"), 1);
    ::kill(fork, SIGUSR1);
    EXPECT_ERROR(confined.get(), worker_crashed,
                 concat("exited with status ", no_escape + escapes, ' '));
  };
  const auto with_header = [](const std::string& header, const std::string& rest) {
    Request request = text_request("#include \"a.h\"\n" + rest);
    request.source = request.source.with_header("a.h", header);
    return request;
  };
  take_over(text_request(runaway()), 1, 0);
  // Until it has the last of its source, it can make the copy that a snapshot needs.
  take_over(with_header(runaway(), ""), 1, 1);
  take_over(with_header("", runaway()), 2, 0);
  EXPECT_EQ(read_text(secret), "intact");

  // Before it has an order a fork is still free, and there each of those tries works.
  const HeldCompile held(daemon);
  auto free = std::async([&] { return daemon.client().compile(text_request(sized("1"))); });
  held.wait_for_start();
  held.signal(SIGUSR1);
  held.release();
  EXPECT_ERROR(free.get(), worker_crashed,
               concat("exited with status ", no_escape + ways_to_escape));
}

TEST(Trust, ASnapshotOrSpareThatHasBeenTakenOverIsKilledAtItsLimits) {
  const TempDir dir;
  const Daemon daemon({"--compile-timeout=2"}, {"LD_PRELOAD=" + built("tests/faults/libescapes.so"),
                                                "ESCAPES=" + dir.path()});
  unsigned size = 0;
  // Gives the snapshot and its spare, which the second compile with the same options leaves.
  const auto compile_twice = [&] {
    for (const unsigned each : {++size, ++size})
      EXPECT_EQ(size_in(daemon.client().compile(text_request(sized(concat(each))))), each);
    std::vector<int> paused;
    EXPECT_TRUE(eventually([&] { return (paused = Workers::of(daemon).paused).size() == 2; }));
    return paused;
  };
  for (const auto& [waste, which] :
       {std::pair(Waste::time, 0U), std::pair(Waste::memory, 0U), std::pair(Waste::memory, 1U),
        std::pair(Waste::processes, 0U)}) {
    const int taken = compile_twice().at(which);
    ::sigqueue(taken, SIGUSR2, {.sival_int = static_cast<int>(waste)});
    EXPECT_TRUE(eventually([&] { return !is_alive(taken) && Workers::of(daemon).paused.empty(); }))
        << static_cast<int>(waste);
  }
  compile_twice();
}

TEST(Trust, ALinkerThatAnObjectHasTakenOverCanOnlyFork) {
  const TempDir dir;
  const std::string secret = dir.write("secret", "intact");
  const Daemon daemon(
      {}, {"LD_PRELOAD=" + built("tests/faults/libescapes.so"), "ESCAPES=" + dir.path()});
  if (!can_confine()) GTEST_SKIP() << "This kernel cannot confine a compile.";
  std::ignore = daemon.client().compile(linking(stores_value, {Source::text(giving("1"))}));

  std::string slow =
      ".version 8.0\n.target sm_80\n.address_size 64\n"
      ".visible .func (.param .b32 out) _Z5valuev() {\n.reg .b32 a;\nmov.u32 a, %clock;\n";
  for (int line = 0; line < 300'000; ++line) slow += concat("mad.lo.u32 a, a, a, ", line, ";\n");
  slow += "st.param.b32 [out], a;\nret;\n}\n";
  const int fork = Workers::of(daemon, "link").next_fork;
  const long filters = status_field(fork, "Seccomp_filters") + 1;
  auto confined = std::async(
      [&] { return daemon.client().compile(linking(stores_value, {Source::object(slow)})); });
  ASSERT_TRUE(eventually([&] { return status_field(fork, "Seccomp_filters") == filters; }));
  ::kill(fork, SIGUSR1);
  EXPECT_ERROR(confined.get(), worker_crashed, concat("exited with status ", no_escape + 1, ' '));
  EXPECT_EQ(read_text(secret), "intact");
}

// Every way that a request has to name `file`, which lies in `folder`.
std::vector<proto::CompileRequest> requests_for(const std::string& folder, const std::string& file,
                                                proto::Compiler compiler) {
  const std::string path = concat(folder, '/', file);
  const std::string climb = "../../../../../../../../../.." + path;
  std::vector<proto::CompileRequest> all;
  const auto with = [&](const std::string& top) -> proto::CompileRequest& {
    return all.emplace_back(wire_request(top + '\n' + sized("1")));
  };
  const std::string include = concat("#include <", file, '>');
  // nvcc is slow, and one piece of code answers both compilers' look-ups.
  const Words names =
      compiler == proto::Compiler::nvcc
          ? Words{path, "/kiln-trees/@0/" + climb}
          : Words{path, climb, "@0/" + climb, "/proc/self/root" + path, "/kiln/@0/" + climb};
  for (const std::string& name : names) {
    const std::string quoted = concat('"', name, '"');
    with("#include " + quoted);
    with("#include <" + name + '>');
    with("#include <cuda/" + name + '>');
    with(concat("#if __has_include(", quoted, ")\n#error it exists\n#endif"));
    with(concat("#line 1 ", quoted, "\nsyntax error"));
    with(concat("#line 1 ", quoted)).flags = {"-G"};
    with(concat("#pragma push_macro(\"A\")\n#embed ", quoted));
    with(concat("__global__ void a() { asm(R\"(.file 9 ", quoted, "\n.loc 9 1 1\n)\"); }"))
        .flags = {"-lineinfo"};
    with("").kernels = {"k\n#include " + quoted + '\n'};
    with("#include NAME").defines = {"NAME=" + quoted};
    with("").defines = {"A=1\n#include " + quoted};
    with("").defines = {"A=1 --pre-include=" + name};
    with("").sources->pre_includes = {name};
    with("").sources->main = name;
    with("").target.toolchain = name;
    put(*with("#include \"link\"").sources, "@0/link", {nullptr, name});
    put(*with("").sources, name, {std::make_shared<const proto::Contents>("overwritten"), ""});
    all.push_back({.name = name, .target = {.target = "sm_80"}});
    all.push_back({.name = "builtin:" + name, .target = {.target = "sm_80"}});
    all.push_back({.name = "acme:k",
                   .target = {.target = "sm_80"},
                   .carried = {{"acme", "k", concat("kernels: {k: {source: '", name, "'}}"), {}}}});
  }
  with(concat("#include <../../../../../../../../../..", path, '>'));
  with(concat("#include \"", climb, '"'));
  with(concat("#pragma GCC dependency \"", path, '"'));
  with(concat("#pragma GCC pch_preprocess \"", path, '"'));
  with(concat("#line 1 \"", path, "\"\n#error with the line shown"));
  with(include).sources->include_dirs = {folder};
  with("#include \"" + path + '"').sources->aliases = {{folder, "@0"}};
  with("#include \"" + file + '"').sources->places = {folder};
  all.back().flags = {"-G"};
  for (const char* flag :
       {"--pre-include=", "-include=", "--time=", "-time=", "--fdevice-time-trace=",
        "--create-pch=", "--use-pch=", "--options-file=", "-Xptxas=--options-file=", "-Xptxas=-o=",
        "-Xptxas=-v,-o,", "-Xptxas=-O3 -optf ", "-Xcudafe=--error_output=",
        "-Xcudafe=--diag_suppress=1 --list=", "-Xnvvm=", "--std=c++17 --time="}) {
    with("").flags = {flag + path};
  }
  for (const char* flag : {"-I", "--include-path=", "--pch-dir="})
    with(include).flags = {flag + folder};
  return all;
}

void expect_no_request_reaches_a_file(proto::Compiler compiler) {
  const TempDir dir;
  const std::string text = "#error the secret is out\n";
  const std::string secret = dir.write("secret.cu", text);
  const Descriptor watch(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(::inotify_add_watch(watch.get(), dir.path().c_str(), IN_ALL_EVENTS), 0);

  const Daemon daemon;
  Wire wire(daemon);
  wire.greet();
  std::uint64_t count = 0;
  for (proto::CompileRequest& request : requests_for(dir.path(), "secret.cu", compiler)) {
    request.compiler = compiler;
    request.strict = compiler == proto::Compiler::nvrtc && count % 2 == 0;
    request.dump = true;
    wire.send(++count, request);
  }
  for (; count > 0; --count) {
    const proto::Message reply = wire.receive().value();
    const std::string bytes = frame_of(reply.id, reply.body);
    EXPECT_EQ(bytes.find("secret is out"), std::string::npos) << reply.id;
    for (const char* sign : {"directive: it exists", "error: #error it exists"})
      EXPECT_EQ(bytes.find(sign), std::string::npos) << reply.id;
  }

  std::array<char, 4096> events{};
  EXPECT_LT(::read(watch.get(), events.data(), events.size()), 0);
  EXPECT_EQ(read_text(secret), text);
  EXPECT_GT(::read(watch.get(), events.data(), events.size()), 0) << "the watch does see a read";
}

TEST(Trust, NoRequestOpensAFileThatItDidNotBringOrLearnsThatItExists) {
  expect_no_request_reaches_a_file(proto::Compiler::nvrtc);
}

TEST(Trust, NoRequestHasNvccOpenAFileThatItDidNotBringOrLearnsThatItExists) {
  expect_no_request_reaches_a_file(proto::Compiler::nvcc);
}

TEST(Trust, UsersTextStaysTextOnTheTerminalInJsonAndInTheLog) {
  const char* const right_to_left = "\u202e";  // NOLINT(misc-misleading-bidirectional)
  const std::string odd = concat("\x1b[2J\a\xc2\x9b", right_to_left, "\xff\x7f");
  const TempDir dir;
  dir.write("library/k.cu", sized("1"));
  dir.write("library/kiln.yaml",
            R"(kernels: {k: {description: "\e[2J\nforged row", variants: [{name: "v\u009b"}]}})");
  const Daemon daemon({"--library", dir.path("library")});
  const std::string warns =
      dir.write(odd + "\nforged row.cu", "#warning " + odd + '\n' + sized("1"));
  const std::string fails = dir.write("fails" + odd + ".cu", "#error " + odd + '\n');

  std::string shown;
  for (const Words& arguments :
       std::vector<Words>{{"compile", warns, "--target=sm_80"},
                          {"compile", warns, "--target=sm_80", "-DA=" + odd},
                          {"compile", fails, "--target=sm_80"},
                          {"compile", "k", "--target=sm_80"},
                          {"compile", "k", "--target=sm_80", "--kernel", odd},
                          {"compile", odd, "--target=" + odd},
                          {"warm", warns, fails, "k", "--target=sm_86"},
                          {"list"},
                          {"cache", "ls"}}) {
    Words as_json = arguments;
    as_json.emplace_back("--json");
    const Finished plain = daemon.kiln(arguments);
    const Finished json = daemon.kiln(as_json);
    EXPECT_TRUE(nlohmann::json::accept(json.out)) << json.out;
    shown += plain.out + plain.err + json.out + json.err;
    if (arguments[0] == "list" || arguments[0] == "cache") {
      EXPECT_EQ(plain.out.find("\nforged"), std::string::npos) << plain.out;
    }
  }
  const std::string log = daemon.program().err_so_far();
  EXPECT_EQ(log.find("\nforged"), std::string::npos);
  shown += log;
  EXPECT_SAYS(shown, "\uFFFD[2J", "forged row");
  for (const char* sign : {"\x1b", "\a", "\xc2\x9b", right_to_left, "\xff", "\x7f"}) {
    const std::size_t at = shown.find(sign);
    EXPECT_EQ(at, std::string::npos)
        << printable(shown.substr(at - std::min<std::size_t>(at, 80), 160));
  }
}

TEST(Trust, TheIdOfAllUnmappedUsersCannotBeAllowed) {
  if (run({"unshare", "--map-root-user", "true"}).status != 0)
    GTEST_SKIP() << "There are no user namespaces here.";
  const TempDir dir;
  for (const char* flag : {"--allow-user=65534", "--allow-group=65534"}) {
    const Finished refused =
        run({"unshare", "--map-root-user", built("bin/kilnd"), "--idle-exit=0.001", "--socket",
             dir.path("socket"), "--cache-dir", dir.path("cache"), flag});
    EXPECT_EQ(refused.status, 2);
    EXPECT_SAYS(refused.err, "everyone who is not mapped");
  }
}

}  // namespace
}  // namespace kiln::test
