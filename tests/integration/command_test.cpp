// The `kiln` command: its exit status, its two streams and its JSON.

#include <gtest/gtest.h>

#include <filesystem>

#include <nlohmann/json.hpp>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

using nlohmann::json;

class Command : public ::testing::Test {
 protected:
  [[nodiscard]] json report(Words arguments) const {
    arguments.insert(arguments.begin() + 1, "--json");
    const Finished finished = daemon.kiln(arguments, dir.path());
    EXPECT_EQ(finished.status, 0) << finished.err;
    return json::parse(finished.out);
  }

  [[nodiscard]] std::string failure(const Words& arguments, int status = 1) const {
    const Finished finished = run(daemon.command(arguments), {"CUDA_VISIBLE_DEVICES="}, dir.path());
    EXPECT_EQ(finished.status, status) << finished.err;
    EXPECT_EQ(finished.out, "");
    return finished.err;
  }

  TempDir dir;
  Daemon daemon;
};

TEST_F(Command, CompileReportsEveryFieldAndWritesTheCode) {
  dir.write("include/n.h", "#define N (M + 1)\n");
  dir.write("k.cu", R"(#include <n.h>
__device__ int table[N];
template <class T> __global__ void __cluster_dims__(2) fill(T* out, short value) {
  __shared__ T tile[N];
  tile[threadIdx.x] = value / out[0];
  __syncthreads();
  out[1] = tile[table[0]];
})");
  const json result = report({"compile", "k.cu", "--target", "sm_90a", "--kernel", "fill<float>",
                              "-I", "include", "-DM=7", "-o", "k.cubin", "--", "--use_fast_math"});
  EXPECT_EQ(result.at("target"), "sm_90a");
  EXPECT_EQ(result.at("format"), "cubin");
  EXPECT_EQ(result.at("origin"), "compiled");
  EXPECT_EQ(result.at("variant"), "");
  EXPECT_EQ(result.at("log"), "");
  EXPECT_EQ(result.at("notes"), json::array());
  EXPECT_SAYS(result.at("toolchain").get<std::string>(), "13.");
  EXPECT_EQ(result.at("key").get<std::string>().size(), 64);
  EXPECT_EQ(result.at("variables"), R"([{"name": "table", "symbol": "table", "size": 32}])"_json);

  json kernel = result.at("kernels").at(0);
  EXPECT_GT(kernel.at("registers"), 0);
  kernel.erase("registers");
  EXPECT_EQ(kernel,
            R"({"name": "fill<float>", "symbol": "_Z4fillIfEvPT_s", "parameter_sizes": [8, 2],
    "parameter_types": ["float*", "short"], "parameter_names": ["out", "value"],
    "static_shared_bytes": 32, "local_bytes": 0, "max_threads": 0, "cluster": [2, 1, 1],
    "cooperative": false})"_json);
  const std::string cubin = read_text(dir.path("k.cubin"));
  EXPECT_TRUE(cubin.starts_with("\177ELF"));
  EXPECT_EQ(result.at("code_bytes"), cubin.size());
}

TEST_F(Command, SoftmaxUsesClustersOnlyWhereItMay) {
  EXPECT_EQ(report({"compile", "softmax", "--target=sm_90a"}).at("variant"), "cluster");
  EXPECT_EQ(report({"compile", "softmax", "--target=sm_90a", "--without=clusters"}).at("variant"),
            "block");
  EXPECT_EQ(report({"compile", "builtin:softmax", "--target=sm_75"}).at("variant"), "block");
}

TEST_F(Command, ListFeaturesStatsPingAndStopReport) {
  EXPECT_SAYS(report({"list"}).at("kernels").dump(), R"("name":"saxpy")", R"("name":"softmax")");
  EXPECT_SAYS(daemon.kiln({"list"}).out, "saxpy", "builtin");

  const json features = report({"features", "--target", "sm_86"});
  EXPECT_EQ(features.at("target"), "sm_86");
  EXPECT_EQ(features.at("features").at("warp_reduce"), true);
  EXPECT_EQ(features.at("features").at("clusters"), false);

  for (int i = 0; i < 3; ++i) std::ignore = report({"compile", "saxpy", "--target=sm_80"});
  std::ignore = failure({"compile", "nothing", "--target=sm_80"});
  const json stats = report({"stats"});
  EXPECT_EQ(stats.at("pid"), daemon.program().pid());
  EXPECT_EQ(stats.at("compiles"), 1);
  EXPECT_EQ(stats.at("hits"), 2);
  EXPECT_EQ(stats.at("errors"), 1);
  EXPECT_GT(stats.at("cache_bytes"), 0);

  EXPECT_EQ(report({"ping"}).at("pid"), daemon.program().pid());
  EXPECT_EQ(report({"stop"}).at("pid"), daemon.program().pid());
  EXPECT_EQ(daemon.program().wait().status, 0);
  EXPECT_SAYS(failure({"ping"}, 3), "No daemon");
}

TEST_F(Command, ACompileErrorGivesTheUsersFileAndLineAndWritesNothing) {
  dir.write("src/detail/broken.h", "\n\n__device__ int broken = absent;\n");
  dir.write("src/k.cu", "#include \"detail/broken.h\"\n" + storing("missing"));
  for (int asked = 0; asked < 2; ++asked) {
    EXPECT_SAYS(failure({"compile", "src/k.cu", "--target=sm_80", "-o", "out"}),
                "\nsrc/detail/broken.h:3: error", "\nsrc/k.cu:2: error", "\"missing\"");
  }
  EXPECT_FALSE(std::filesystem::exists(dir.path("out")));

  const Finished as_json =
      daemon.kiln({"compile", dir.path("src/k.cu"), "--target=sm_80", "--json"});
  const json error = json::parse(as_json.out).at("error");
  EXPECT_EQ(error.at("code"), "compile_failed");
  EXPECT_SAYS(error.at("log").get<std::string>(), dir.path("src/k.cu:2: error"));
}

TEST_F(Command, JsonHasEachErrorAndWarningAsData) {
  const auto diagnostics = [&](const std::string& code) {
    dir.write("a: b.cu", code);
    const json result = json::parse(
        daemon.kiln({"compile", "a: b.cu", "--target=sm_80", "--json"}, dir.path()).out);
    return (result.contains("error") ? result.at("error") : result).at("diagnostics");
  };
  EXPECT_EQ(
      diagnostics("\n#warning x: error: y\n" + storing("1")),
      R"([{"file": "a: b.cu", "line": 2, "column": 2, "severity": "warning", "message": "#warning directive: x: error: y"}])"_json);
  EXPECT_EQ(
      diagnostics(storing("\n  absent")),
      R"([{"file": "a: b.cu", "line": 2, "column": 3, "severity": "error", "message": "identifier \"absent\" is undefined"}])"_json);
  const json from_ptxas = diagnostics("__device__ int f();" + storing("f()")).at(0);
  EXPECT_EQ(from_ptxas.at("file"), "a: b.cu");
  EXPECT_TRUE(from_ptxas.at("column").is_null());
  EXPECT_EQ(from_ptxas.at("message"), "Unresolved extern function 'f()'");
}

TEST_F(Command, EachKindOfBadRequestSaysWhatIsWrong) {
  dir.write("none.cu", "template <class T> __global__ void k(T) {}\n");
  EXPECT_SAYS(failure({"compile", "softmx", "--target=sm_80"}), "'softmx'", "Did you mean softmax");
  EXPECT_SAYS(failure({"compile", "none.cu", "--target=sm_80"}), "no kernel", "--kernel");
  EXPECT_SAYS(failure({"compile", "saxpy"}), "no GPU", "--target");
  EXPECT_SAYS(failure({"compile", "absent.cu", "--target=sm_80"}), "absent.cu", "No such file");
  EXPECT_SAYS(failure({"compile", "saxpy", "--target=h100"}), "'h100' is not a target");
  EXPECT_SAYS(failure({"compile", "saxpy", "--target=sm_80", "--without=cluster"}), "clusters");
  EXPECT_SAYS(failure({"compile", "none.cu", "--target=sm_80", "-o", "./none.cu"}),
              "source itself");
  EXPECT_SAYS(failure({"compile", "saxpy", "--target=sm_80", "-o", "absent/k"}), "absent/k");
}

TEST_F(Command, ANewcomersSlipsGetTheirRemedy) {
  dir.write("k.cu", "__global__ void k(T* out) { *out = 1; }\n");
  EXPECT_SAYS(failure({"compile", "k.cu", "--target=sm_80", "-DT=float"}),
              "#define it in the file");
  EXPECT_SAYS(failure({"compile", "k", "--target=sm_80"}), "For a file, say k.cu");
  EXPECT_SAYS(daemon.kiln({"warm", "builtin", "--target=sm_80"}).err, "`kiln warm --all builtin`");
  EXPECT_SAYS(failure({"compile", "k.cu", "--use_fast_math"}, 2), "Compiler flags follow --");
  EXPECT_SAYS(failure({"complie", "k.cu"}, 2), "Did you mean compile?");
  EXPECT_SAYS(failure({"list", "--timeout=1m"}, 2), "1m is not a number of seconds");
  dir.write("random.cu", "#include <curand_absent.h>\n");
  EXPECT_SAYS(failure({"compile", "random.cu", "--target=sm_80"}), "nvidia-curand");
  EXPECT_SAYS(daemon.kiln({"compile", "saxpy", "--target=sm_80", "-o", "k.ptx"}, dir.path()).err,
              "k.ptx holds cubin", "compute_90a");
  EXPECT_SAYS(
      daemon
          .kiln({"compile", "saxpy", "--target=sm_80", "--emit=ltoir", "-o", "k.cubin"}, dir.path())
          .err,
      "k.cubin holds ltoir");
  const auto note_on_object = [&](const char* target, const char* file) {
    return daemon.kiln({"compile", "saxpy", target, "--emit=relocatable", "-o", file}, dir.path())
        .err;
  };
  EXPECT_SAYS(note_on_object("--target=sm_80", "part.ptx"), "part.ptx holds cubin");
  EXPECT_EQ(note_on_object("--target=sm_80", "part.cubin"), "");
  EXPECT_SAYS(note_on_object("--target=compute_80", "part.cubin"), "part.cubin holds ptx");
  EXPECT_EQ(note_on_object("--target=compute_80", "part.ptx"), "");
  dir.write("k.bin", read_text(dir.path("k.ptx")));
  EXPECT_SAYS(failure({"compile", "./k.bin", "--target=sm_80"}), "*.cubin *.ltoir");
  EXPECT_SAYS(failure({"warm", "--replay", "k.rec", "--strict"}, 2), "do not apply to recorded");
  EXPECT_SAYS(daemon.kiln({"list"}).out, "PARAMETERS", "TYPE, OP");
  EXPECT_SAYS(daemon.kiln({"cache", "list"}).out, "saxpy");
  EXPECT_SAYS(run({built("bin/kiln"), "help", "warm"}).out, "--replay");
}

TEST_F(Command, AManifestCanEndInYml) {
  dir.write("library/k.cu", "__global__ void k() {}\n");
  dir.write("library/kiln.yml", "kernels: {k: {description: From the manifest}}");
  EXPECT_SAYS(Daemon({"--library", dir.path("library")}).kiln({"list"}).out, "From the manifest");
}

TEST(CommandLine, HelpIsOnStandardOutputAndWrongUsageIsStatusTwo) {
  const std::string kiln = built("bin/kiln");
  for (const char* command : {"compile", "list", "features", "stats", "ping", "stop"}) {
    EXPECT_SAYS(run({kiln, "--help"}).out, command);
    const Finished help = run({kiln, command, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_SAYS(help.out, "--json");
  }
  for (const Words& wrong : {Words{kiln}, Words{kiln, "compile"}, Words{kiln, "bake"},
                             Words{kiln, "list", "--all"}, Words{kiln, "list", "--", "-G"}}) {
    const Finished finished = run(wrong);
    EXPECT_EQ(finished.status, 2) << wrong.back();
    EXPECT_EQ(finished.out, "");
  }
}

}  // namespace
}  // namespace kiln::test
