// A warm compile must give just what a cold one would.

#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

// Whether a command, which brings descriptors, waits at one of the process's sockets.
bool has_a_command(int pid) {
  std::error_code gone;
  for (std::filesystem::directory_iterator info(concat("/proc/", pid, "/fdinfo"), gone), end;
       info != end; info.increment(gone)) {
    std::ifstream lines(info->path());
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("scm_fds: ") && line != "scm_fds: 0") return true;
    }
  }
  return false;
}

// Stops the snapshots and their spares, once those have all come to wait for a command.
std::vector<int> freeze_snapshots(const Daemon& daemon) {
  std::vector<int> paused;
  const auto all_are_in = [&](char state) {
    return std::ranges::all_of(paused, [&](int fork) {
      std::string line;
      std::getline(std::ifstream(concat("/proc/", fork, "/stat")), line);
      return line.find(concat(") ", state)) != std::string::npos;
    });
  };
  EXPECT_TRUE(eventually([&] {
    paused = Workers::of(daemon).paused;
    return all_are_in('S') && paused == Workers::of(daemon).paused;
  }));
  for (const int fork : paused) ::kill(fork, SIGSTOP);
  EXPECT_TRUE(eventually([&] { return all_are_in('T'); }));
  return paused;
}

class Snapshots : public ::testing::Test {
 protected:
  // Naming the kernel makes another request, which leaves the snapshot if there is none.
  Artifact compile_warm(const Request& request) {
    Request earlier = request;
    earlier.kernels = {"k"};
    std::ignore = client.compile(earlier);
    const std::uint64_t before = daemon.stats().warm_compiles;
    Artifact artifact = client.compile(request);
    EXPECT_GT(daemon.stats().warm_compiles, before);
    return artifact;
  }

  // A new kernel each time, after the same includes.
  Request next_kernel(const std::string& includes, const std::string& size = "N") {
    const std::string name = "k" + std::to_string(++kernels) + ".cu";
    return file_request(dir.write(name, includes + sized(size)), {dir.path("include")});
  }

  TempDir dir;
  int kernels = 0;
  Daemon daemon;
  Client client = daemon.client();
};

// CUDA 12's headers have conditionals of which NVRTC warns only because Kiln asks it to.
TEST_F(Snapshots, ServeCooperativeGroupsWithNvrtc12) {
  Request request = next_kernel("#include <cooperative_groups.h>\n", "3");
  request.toolchain = "12";
  const Artifact artifact = compile_warm(request);
  EXPECT_EQ(artifact.toolchain(), "12.9");
  EXPECT_EQ(size_in(artifact), 3);
  EXPECT_EQ(artifact.log(), "");
}

TEST(CooperativeGroups, TheSecondKernelIsWarmAndHasTheInstructionsOfRawNvrtc) {
  const auto source = [](const std::string& operation) {
    return R"(#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;
extern "C" __global__ void k(float* x) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  x[threadIdx.x] = cg::reduce(warp, x[threadIdx.x], cg::)" +
           operation + "<float>());\n}\n";
  };
  const Daemon daemon;
  std::ignore = daemon.client().compile(text_request(source("plus")));
  const Artifact second = daemon.client().compile(text_request(source("greater")));

  EXPECT_EQ(daemon.stats().compiles, 2);
  EXPECT_EQ(daemon.stats().warm_compiles, 1);
  EXPECT_TRUE(instructions_of(second.code()) ==
              instructions_of(compile_with_raw_nvrtc(source("greater"), "sm_90a")));
}

TEST_F(Snapshots, FollowAbsoluteIncludesAndPreIncludes) {
  const auto big = [](const std::string& n) {
    return "#pragma once\n" + bulk() + "#define N " + n + '\n';
  };
  const std::string includes = "#include \"" + dir.write("include/big.h", big("3")) + "\"\n";
  EXPECT_EQ(size_in(compile_warm(next_kernel(includes))), 3);
  dir.write("include/big.h", big("4"));
  EXPECT_EQ(size_in(compile_warm(next_kernel(includes))), 4);
  EXPECT_EQ(size_in(client.compile(next_kernel(includes + "struct After;\n#include <big.h>\n"))),
            4);

  for (const unsigned more : {1U, 2U}) {
    Request request = next_kernel(includes, "N + M");
    request.flags = {"-include", dir.write("m.h", "#define M " + std::to_string(more) + '\n')};
    EXPECT_EQ(size_in(compile_warm(request)), 4 + more);
  }
}

TEST_F(Snapshots, AreNeverStale) {
  const std::string includes = "#include <big.h>\n";
  dir.write("include/big.h", bulk() + "#include \"sub/n.h\"\n");
  dir.write("include/sub/n.h", "#define N 3\n");
  EXPECT_EQ(size_in(compile_warm(next_kernel(includes))), 3);
  EXPECT_EQ(size_in(compile_warm(next_kernel(includes, "N + 1"))), 4);

  const auto modified = std::filesystem::last_write_time(dir.path("include/sub/n.h"));
  std::filesystem::last_write_time(dir.write("include/sub/n.h", "#define N 5\n"), modified);
  EXPECT_EQ(size_in(compile_warm(next_kernel(includes))), 5);

  Request shadowed = next_kernel(includes);
  shadowed.source = shadowed.source.with_header("big.h", bulk() + "#define N 7\n");
  EXPECT_EQ(size_in(compile_warm(shadowed)), 7);
  shadowed.source = shadowed.source.with_header("big.h", bulk() + "#define N 9\n");
  EXPECT_EQ(size_in(compile_warm(shadowed)), 9);
}

TEST_F(Snapshots, DoNotHideALookUpThatFailedInsideThem) {
  const std::string includes = "#include <big.h>\n";
  dir.write("include/big.h", bulk() + R"(#define TUNING "tuning.h"
#if __has_include(TUNING)
#include TUNING
#else
#define N 3
#endif
)");
  EXPECT_EQ(size_in(compile_warm(next_kernel(includes))), 3);
  const Request second = next_kernel(includes);
  EXPECT_EQ(size_in(compile_warm(second)), 3);
  dir.write("include/tuning.h", "#define N 5\n");
  EXPECT_EQ(size_in(compile_warm(second)), 5);
}

TEST_F(Snapshots, AreNotSharedBetweenMacrosTargetsOrFeatures) {
  dir.write("include/big.h", bulk() + R"(#ifndef M
#define M 1
#endif
constexpr int N = M + 10 * KILN_HAS_CLUSTERS + 100 * (__CUDA_ARCH__ == 800);
)");
  const std::string includes = "#include <big.h>\n";
  EXPECT_EQ(size_in(compile_warm(next_kernel(includes))), 11);
  EXPECT_EQ(size_in(client.compile(next_kernel("#define M 2\n" + includes))), 12);
  Request request = next_kernel(includes);
  request.defines = {"M=3"};
  EXPECT_EQ(size_in(client.compile(request)), 13);
  request.without = {"clusters"};
  EXPECT_EQ(size_in(client.compile(request)), 3);
  request.target = "sm_80";
  EXPECT_EQ(size_in(client.compile(request)), 103);
}

TEST_F(Snapshots, KeepPragmaOnceTheHeadersWarningsAndTheLinesOfErrors) {
  dir.write("include/big.h", "#pragma once\n#warning careful\nconstexpr int N = 3;\n" + bulk());
  const std::string includes = "#include <big.h>\n";
  std::ignore = compile_warm(next_kernel(includes));
  const Artifact again = compile_warm(next_kernel(includes + "struct Own;\n" + includes));
  EXPECT_SAYS(again.log(), dir.path("include/big.h:2: warning"), "careful");

  EXPECT_ERROR(client.compile(next_kernel(includes + "\n\n", "absent")), compile_failed,
               dir.path("k3.cu:4: error"), "\"absent\"");
}

TEST_F(Snapshots, KeepPragmaOnceForAFileWithTwoNames) {
  dir.write("real/big.h", "#pragma once\nconstexpr int N = 3;\n" + bulk());
  std::filesystem::create_directory(dir.path("include"));
  dir.link("include/big.h", "../real/big.h");
  dir.link("include/alias.h", "big.h");
  const std::string includes = "#include <big.h>\nstruct Own;\n";
  EXPECT_EQ(size_in(compile_warm(next_kernel(includes + "#include <big.h>\n"))), 3);
  for (const std::string other : {"<alias.h>", "\"real/big.h\""}) {
    EXPECT_EQ(size_in(client.compile(next_kernel(includes + "#include " + other + "\n"))), 3);
  }
}

// Instantiating a prefix's templates before the pause would be faster, and would choose the `long`.
TEST_F(Snapshots, LeaveTheirTemplatesToSeeWhatIsDeclaredLater) {
  dir.write("include/big.h", bulk() + R"(struct Tag {};
__device__ inline int choice(Tag, long) { return 1111; }
template <class T> __device__ int choose(T tag) { return choice(tag, 0); }
__device__ inline int chosen() { return choose(Tag()); }
)");
  const std::string source = "#include <big.h>\n__device__ int choice(Tag, int) { return 2222; }\n";
  Request request =
      file_request(dir.write("k.cu", source + storing("chosen()")), {dir.path("include")});
  request.target = "compute_80";
  EXPECT_SAYS(compile_warm(request).code(), "2222");
}

TEST_F(Snapshots, ThatDieCostNoRequest) {
  dir.write("include/big.h", "constexpr int N = 3;\n" + bulk());
  std::ignore = compile_warm(next_kernel("#include <big.h>\n"));
  const std::vector<int> paused = Workers::of(daemon).paused;
  ASSERT_FALSE(paused.empty());
  for (const int fork : paused) ::kill(fork, SIGKILL);
  ASSERT_TRUE(eventually([&] { return daemon.stats().header_cache_bytes == 0; }));
  EXPECT_EQ(size_in(compile_warm(next_kernel("#include <big.h>\n"))), 3);
}

TEST_F(Snapshots, ThatDieAsARequestReachesThemCostNoRequestNorLaterWarmth) {
  dir.write("include/big.h", "constexpr int N = 3;\n" + bulk());
  int value = 0;
  const auto next_request = [&] {
    Request request = next_kernel("#include <big.h>\n");
    request.defines = {concat("OPEN_MACRO=", ++value)};
    return request;
  };
  // For a further macro, the daemon first asks a fork of the snapshot which names it has met.
  for (const bool adds_a_macro : {false, true}) {
    std::ignore = compile_warm(next_request());
    const std::vector<int> paused = freeze_snapshots(daemon);
    Request request = next_request();
    if (adds_a_macro) request.defines.emplace_back("FURTHER_MACRO=1");
    auto asked = std::async(std::launch::async, [&] { return client.compile(request); });
    EXPECT_TRUE(eventually([&] { return std::ranges::any_of(paused, has_a_command); }));
    for (const int fork : paused) ::kill(fork, SIGKILL);
    EXPECT_EQ(size_in(asked.get()), 3);
    EXPECT_EQ(daemon.stats().worker_restarts, 0);
    ASSERT_TRUE(eventually([&] { return daemon.stats().header_cache_bytes == 0; }));
  }

  std::ignore = client.compile(next_request());
  const std::uint64_t before = daemon.stats().warm_compiles;
  std::ignore = client.compile(next_request());
  EXPECT_EQ(daemon.stats().warm_compiles, before + 1);
}

TEST_F(Snapshots, DoNotHideASourceThatIsKilledWhereverItIsCompiled) {
  dir.write("include/big.h", "constexpr int N = 3;\n" + bulk());
  std::ignore = compile_warm(next_kernel("#include <big.h>\n"));
  const Workers workers = Workers::of(daemon);
  const Request greedy = next_kernel("#include <big.h>\n" + runaway());
  auto asked = std::async(std::launch::async, [&] { return client.compile(greedy); });
  std::set<int> killed;  // As by the kernel, when memory runs out.
  EXPECT_TRUE(eventually([&] {
    for (const int fork : children_of(workers.fork_server)) {
      if (status_field(fork, "RssAnon") > 150'000 && killed.insert(fork).second)
        ::kill(fork, SIGKILL);
    }
    return asked.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }));
  EXPECT_ERROR(asked.get(), worker_crashed, "SIGKILL");
  EXPECT_EQ(killed.size(), 2);
}

TEST_F(Snapshots, AreMadeOnceForRequestsThatComeTogether) {
  dir.write("include/big.h", "constexpr int N = 3;\n" + bulk());
  const Daemon wide({"--jobs=4"});
  std::vector<Request> requests;
  requests.reserve(4);
  for (int i = 0; i < 4; ++i) requests.push_back(next_kernel("#include <big.h>\n"));
  {
    std::vector<std::jthread> askers;
    askers.reserve(requests.size());
    for (const Request& request : requests)
      askers.emplace_back([&] { EXPECT_EQ(size_in(wide.client().compile(request)), 3); });
  }
  EXPECT_EQ(wide.stats().warm_compiles, 3);
}

TEST_F(Snapshots, HoldUpNoRequestThatSharesOnlyAnEarlierInclude) {
  dir.write("include/small.h", "");
  dir.write("include/endless.h", runaway());
  dir.write("include/big.h", "constexpr int N = 3;\n");
  const Daemon wide({"--jobs=2"});
  const int fork = Workers::of(wide).next_fork;
  const Request stuck = next_kernel("#include <small.h>\n#include <endless.h>\n");
  auto endless = std::async([&] { return wide.client().compile(stuck); });
  ASSERT_TRUE(eventually([&] { return status_field(fork, "RssAnon") > 100'000; }));
  ::kill(fork, SIGSTOP);

  Request other = next_kernel("#include <small.h>\n#include <big.h>\n");
  other.timeout = std::chrono::seconds(60);  // Half of what it would wait.
  EXPECT_EQ(size_in(wide.client().compile(other)), 3);
  ::kill(fork, SIGKILL);
  EXPECT_ERROR(endless.get(), worker_crashed, "SIGKILL");
}

TEST_F(Snapshots, CoverCodeBeforeTheIncludesLineInformationAndAPastedPreamble) {
  dir.write("include/big.h", "constexpr int N = sizeof(Real);\n" + bulk());
  const auto is_warm = [&](const Request& request) {
    const std::uint64_t before = daemon.stats().warm_compiles;
    EXPECT_EQ(size_in(client.compile(request)), 8);
    return daemon.stats().warm_compiles > before;
  };
  const std::string code_first = "typedef double Real;\n#include <big.h>\n";
  EXPECT_FALSE(is_warm(next_kernel(code_first)));
  EXPECT_TRUE(is_warm(next_kernel(code_first)));

  dir.write("include/all.h", code_first);
  for (const bool is_second : {false, true}) {
    Request request = next_kernel("#include <all.h>\n");
    request.flags = {"-lineinfo"};
    EXPECT_EQ(is_warm(request), is_second);
  }

  // The second shows what the sources share.
  for (const char* size : {"8", "4 + 4", "2 * 4"})
    EXPECT_EQ(is_warm(text_request(bulk() + sized(size))), size[0] == '2');
}

TEST_F(Snapshots, StayWithinTheirBoundAndARotationThatDoesNotFitKeepsMostOfThem) {
  dir.write("include/big.h", bulk());
  const auto compile = [&](const Daemon& server, int prefix) {
    std::ignore = server.client().compile(
        next_kernel(concat("struct P", prefix, ";\n#include <big.h>\n"), "1"));
  };
  const auto resident = [](const Daemon& server) {
    std::uint64_t bytes = 0;
    for (const int fork : Workers::of(server).paused)
      bytes += 1024 * static_cast<std::uint64_t>(std::max(0L, status_field(fork, "RssAnon")));
    return bytes;
  };
  const Daemon probe;
  compile(probe, 0);
  const std::uint64_t bound = probe.stats().header_cache_bytes * 2;

  const Daemon small({"--header-cache-size", std::to_string(bound)});
  constexpr int prefixes = 7;
  for (int turn = 0; turn < 3 * prefixes; ++turn) {
    compile(small, turn % prefixes);
    EXPECT_LE(small.stats().header_cache_bytes, bound);
  }
  EXPECT_TRUE(eventually([&] { return resident(small) <= bound; }));
  EXPECT_GE(small.stats().warm_compiles, 4);
  EXPECT_LT(small.stats().warm_compiles, 2 * prefixes);
}

}  // namespace
}  // namespace kiln::test
