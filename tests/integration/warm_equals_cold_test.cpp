// Sources that start alike, in every way that lets them share a snapshot or should keep them from
// it.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "tests/support/chance.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

std::string some_structs(const std::string& name) {
  std::string text;
  for (int i = 0; i < 700; ++i)
    text += concat("struct ", name, i, " { int a; __device__ int f() { return a + ", i, "; } };\n");
  return text;
}

const Words starts = {
    "#include <big.h>\n",
    "// A comment.\n\n#include <big.h>  // Another.\n/* And\n a third. */\n#include <small.h>\n",
    "typedef float Real;\n#include <big.h>\nusing Count = Big1;\n#include <small.h>\n",
    "#define ROWS 3\n#include <big.h>\n#include <rows.h>\n",
    "#define ROWS 4 // Tuned.\n#include <big.h>\n#include <rows.h>\n",
    "__device__ const char* where = __FILE__;\n#include <big.h>\n",
    "__device__ void early() {\n  int unused;\n}\n#include <big.h>\n",
    "#include <big.h>\n#include <absent.h>\n",
    "#pragma once\n#include <big.h>\n#include <back.h>\n",
    "#if TILE > 1\n#include <big.h>\n#else\n#include <small.h>\n#include <big.h>\n#endif\n",
    "#include <big.h>\n" + some_structs("Pasted"),
};

const Words middles = {
    "",
    "",
    "namespace { __device__ int hidden; }\n__global__ void other() { ++hidden; }\n",
    "__device__ const char* names = __FILE__ __BASE_FILE__;\n",
    "__device__ int warns() {\n  int unused;\n  return __LINE__;\n}\n",
    "#define TILE 2\n",
    "#include <small.h>\n",
    "#define HOST __linux__\n#define lower(x) x\n",
    "int broken(\n",
    "#if __GNUC__ > 4\n#endif\n",
};

const std::vector<Words> flags = {{}, {}, {}, {"-lineinfo"}, {"-G"}, {"-include", "small.h"}};

std::string outcome(const Client& client, const Request& request) try {
  const Artifact artifact = client.compile(request);
  return concat(artifact.log(), artifact.kernels().at(0).symbol, '\n', artifact.code());
} catch (const Error& error) {
  return concat(error.what(), '\n', error.log());
}

TEST(WarmEqualsCold, OverASeededMixOfSharedPrefixes) {
  const TempDir dir;
  dir.write("include/big.h", "#pragma once\n#warning big\n" + some_structs("Big") +
                                 "#ifdef ASKED\n#define ADDED 1\n#else\n#define ADDED 0\n#endif\n");
  dir.write("include/small.h", "#pragma once\n__device__ inline int small() { return 2; }\n");
  dir.write("include/rows.h", "constexpr int rows = ROWS;\n");
  dir.write("include/back.h", "#include \"../src/a.cu\"\n");
  dir.write("src/a.cu", "");
  const Daemon warm({"--cache-size=0", "--memory-cache-size=0"});
  const Daemon cold({"--cache-size=0", "--memory-cache-size=0", "--header-cache-size=0"});

  Chance chance(18);
  const int rounds = is_long_run() ? 200 : 14;
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    const std::string& start = starts[static_cast<std::size_t>(round) % starts.size()];
    const Words some_flags = chance.among(flags);
    for (int turn = 0; turn < 3; ++turn) {
      const std::string source = concat(start, chance.among(middles),
                                        "template <class T> __global__ void k(T* out) {\n"
                                        "  *out = Big7{1}.f() + TILE + ADDED + __LINE__;\n}",
                                        chance.among(Words{"\n", "", "\n/*"}));
      Request request = file_request(
          dir.write(chance.among(Words{"src/a.cu", "src/bb.cu"}), source), {dir.path("include")});
      request.kernels = {chance.among(Words{"k<int>", "k<int>", "k<float>", "k<absent>"})};
      request.defines = chance.among(std::vector<Words>{
          {"TILE=1"}, {"TILE=2"}, {"TILE=3"}, {"TILE=2", "MORE"}, {"TILE=2", "ASKED"}});
      request.flags = some_flags;
      request.compiler = "nvrtc";
      const std::string served = outcome(warm.client(), request);
      const std::string fresh = outcome(cold.client(), request);
      EXPECT_TRUE(served == fresh)
          << source.substr(0, 200) << "\ngives " << printable(served.substr(0, 600)) << "\nand not "
          << printable(fresh.substr(0, 600));
    }
  }
  EXPECT_EQ(cold.stats().warm_compiles, 0);
  EXPECT_GT(warm.stats().warm_compiles, rounds / 2);
}

TEST(TheSharedName, ShowsInNoStringMessageOrLineTable) {
  const TempDir dir;
  dir.write("here.h", "#define HERE __FILE__\n");
  const Daemon daemon;
  const auto compile = [&](const std::string& source, Words some_flags = {}) {
    Request request = file_request(dir.write("k.cu", source));
    request.flags = std::move(some_flags);
    request.compiler = "nvrtc";
    return daemon.client().compile(request);
  };
  const unsigned own = size_in(compile(sized("sizeof __FILE__")));
  EXPECT_LT(own, sizeof "@0/kiln-main.cu");
  const std::string include = "#include \"here.h\"\n";
  for (const char* name : {"sizeof HERE", "sizeof __BASE_FILE__", "length(__builtin_FILE())"}) {
    const std::string early = concat(
        "constexpr int length(const char* s) { return *s ? 1 + length(s + 1) : 1; }\n"
        "constexpr int n = ",
        name, ";\n");
    EXPECT_EQ(size_in(compile(include + early + include + sized("n"))), own) << name;
    EXPECT_EQ(size_in(compile(include + early + sized("n"))), own) << name;
  }

  for (const Words& some_flags : {Words{}, Words{"-lineinfo"}})
    EXPECT_EQ(
        size_in(compile(sized("__builtin_FILE_NAME()[0] + __builtin_FILE_NAME()[1]"), some_flags)),
        'k' + '.');

  EXPECT_ERROR(compile("// One.\n// Two.\n" + include + "#line 1\nwrong x;\n"), compile_failed,
               dir.path("k.cu:1: error"));
  EXPECT_ERROR(compile("/* See src/*.h */\n" + include + storing("1"), {"-Werror=all-warnings"}),
               compile_failed, "nested comment");
  EXPECT_ERROR(compile("// One.\n" + include + "\n#include <absent.h>\n" + include), compile_failed,
               dir.path("k.cu:4: "), "absent.h");
  EXPECT_ERROR(compile("// One.\n" + include + "\nwrong x;\n" + include), compile_failed,
               dir.path("k.cu:4: error"), "wrong x;");
  EXPECT_ERROR(compile(include + "static __device__ void idle() {}\n" + storing("1"),
                       {"-Werror=all-warnings"}),
               compile_failed, dir.path("k.cu:2: error"), "never referenced");

  // The comment is enough to keep the file under its own name.
  const std::string code =
      concat("#include <cuda_fp16.h>\n__device__ int f() { return clock(); }\n", include,
             storing("f() + __half2int_rn(*(__half*)out)"));
  const Artifact renamed = compile(code, {"-lineinfo"});
  EXPECT_SAYS(renamed.code(), "k.cu");
  EXPECT_TRUE(renamed.code() == compile(code + "// __FILE__\n", {"-lineinfo"}).code());
}

TEST(DroppedComments, ChangeNoCodeAndLoseNoWarning) {
  const TempDir dir;
  dir.write("n.h", "#define N 1111\n");
  dir.write("empty.h", "");
  const Daemon daemon;
  const std::string rest =
      "#include <empty.h>\n#ifndef N\n#define N 2222\n#endif\n" + storing("N + __LINE__");
  const auto compile = [&](const std::string& start, const std::string& flag) {
    Request request = file_request(dir.write("k.cu", start + rest), {dir.path()});
    request.flags = {flag};
    request.strict = true;
    return daemon.client().compile(request);
  };
  for (const char* start :
       {"// what?\?/\n#include <n.h>\n", "#define A 4 // what?\?/\n#define N 1111\n",
        "#define A 4\n?\?=if 0\n#include <n.h>\n?\?=endif\n"}) {
    const Artifact artifact = compile(start, "-std=c++14");
    EXPECT_TRUE(instructions_of(artifact.code()) ==
                instructions_of(compile_with_raw_nvrtc(start + rest, artifact.target(),
                                                       {"-std=c++14", "-I" + dir.path()})))
        << start;
  }
  const std::string flag = "-Werror=all-warnings";
  EXPECT_ERROR(compile("// really?\?!\n", flag), compile_failed, "trigraphs");
  EXPECT_ERROR(compile("#define A 4 // really?\?!\n", flag), compile_failed, "trigraphs");
  EXPECT_ERROR(compile("#define A 4 /* old /* value */\n", flag), compile_failed, "nested comment");
}

// Kiln has NVRTC unroll these less deeply than CCCL would.
TEST(CcclsFolds, GiveWhatRawNvrtcDoesAtEveryLength) {
  std::string source = R"(#include <cuda/std/__type_traits/type_list.h>
#include <cuda/std/utility>
using namespace cuda::std;
template <unsigned N> using Number = integral_constant<unsigned, N>;
struct Mix { template <class A, class B> using __call = Number<A::value * 31 + B::value>; };
template <unsigned... N> __device__ unsigned both(integer_sequence<unsigned, N...>) {
  using List = __type_list<Number<N>...>;
  return __type_fold_left<List, Number<7>, Mix>::value ^ 3 * __type_fold_right<List, Number<7>, Mix>::value;
}
extern "C" __global__ void k(unsigned* out) {
  *out++ = _CCCL_META_UNROLL_LIMIT;
)";
  for (int length = 0; length < 36; ++length)
    source += concat("  *out++ = both(make_integer_sequence<unsigned, ", length, ">());\n");
  source += "  *out = both(make_integer_sequence<unsigned, LONGEST>());\n}\n";
  Request request = text_request(source);
  request.strict = true;
  request.defines = {"LONGEST=200"};
  EXPECT_TRUE(instructions_of(Daemon().client().compile(request).code()) ==
              instructions_of(compile_with_raw_nvrtc(source, "sm_90a", {"-DLONGEST=200"})));
}

}  // namespace
}  // namespace kiln::test
