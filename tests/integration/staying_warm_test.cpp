// Compiles stay warm while macros and the user's own headers change, and give what cold ones do.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <filesystem>

#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

const std::string big = "#include <big.h>\n";

// Just enough to be worth a snapshot.
std::string bulk() {
  std::string text =
      "#define GLUE(a, b) a##b\n#define JOIN(a, b) GLUE(a, b)\n"
      "#define QUOTE(x) #x\n#define TEXT(x) QUOTE(x)\n";
  for (int i = 0; i < 3000; ++i)
    text += concat("struct S", i, " { int a; __device__ int f(int x) { return a * x; } };\n");
  return text;
}

class StayingWarm : public ::testing::Test {
 protected:
  StayingWarm() { dir.write("include/big.h", bulk()); }

  Request request(const std::string& code, Words defines) {
    Request made = file_request(dir.write("k.cu", code), {dir.path("include")});
    made.defines = std::move(defines);
    made.toolchain = toolchain;
    return made;
  }

  // Says whether it was warm.
  std::string compile(const std::string& code, Words defines = {}) {
    const Stats before = daemon.stats();
    last.emplace(daemon.client().compile(request(code, std::move(defines))));
    return daemon.stats().warm_compiles == before.warm_compiles ? "cold" : "warm";
  }

  // As `compile`, with the size of `expression` in front.
  std::string size_of(const std::string& top, const std::string& expression, Words defines = {}) {
    const std::string how = compile(top + sized(expression), std::move(defines));
    return concat(size_in(artifact()), ' ', how);
  }

  [[nodiscard]] const Artifact& artifact() const { return last.value(); }

  TempDir dir;
  std::string toolchain;
  std::optional<Artifact> last;
  Daemon daemon;
};

TEST_F(StayingWarm, WhenAMacroThatNoHeaderExpandsChangesOrIsAdded) {
  dir.write("include/big.h", bulk() + "#ifdef TILE\n#define SEEN 100\n#endif\n");
  EXPECT_EQ(size_of(big, "TILE + SEEN", {"TILE=1"}), "101 cold");
  EXPECT_EQ(size_of(big, "TILE + SEEN", {"TILE=2"}), "102 warm");
  EXPECT_EQ(size_of(big, "TILE + ROWS + SEEN", {"ROWS=4 * 5", "TILE"}), "121 warm");
  EXPECT_EQ(size_of(big + "#ifndef SEEN\n#define SEEN 7\n#endif\n", "SEEN"), "7 cold");

  const auto tuned = [](int rows) { return concat("#define ROWS ", rows, " // tuned\n", big); };
  EXPECT_EQ(size_of(tuned(3), "ROWS + __LINE__"), "6 cold");
  EXPECT_EQ(size_of(tuned(40), "ROWS + __LINE__"), "43 warm");
}

TEST_F(StayingWarm, GivesTheBytesAndTheLogOfAColdCompile) {
  const std::string body = big + R"(template <class T> __device__ T twice(T x) {
  int unused;
  return x + x;
}
[[deprecated]] __device__ int old();
__device__ int old() { return 1; }
namespace { __device__ int calls; }
template <int N> __global__ void k(TYPE* out) {
  __shared__ int shared[TILE];
  static int count;
  shared[*out] = calls++ + count++ + old();
  printf(TEXT(a TILE+EXTRA (TYPE)) __FILE__);
  *out = twice([&] { return shared[N]; }()) + __LINE__;
}
template __global__ void k<1>(TYPE*);
)";
  const Words defines = {"TILE=(4 + 4)", "TYPE=unsigned int", "EXTRA=EXTRA"};
  ASSERT_EQ(compile(body, {"TILE=2", "TYPE=int"}), "cold");
  ASSERT_EQ(compile(body, defines), "warm");

  const Daemon fresh;
  const Artifact cold = fresh.client().compile(request(body, defines));
  ASSERT_EQ(fresh.stats().warm_compiles, 0);
  EXPECT_TRUE(std::ranges::equal(artifact().code(), cold.code()));
  EXPECT_EQ(artifact().log(), cold.log());
  EXPECT_SAYS(cold.log(), "k.cu:3: warning", "int unused;", "deprecated");
}

TEST_F(StayingWarm, NeverHidesAValueFromAHeaderThatPastesItsName) {
  dir.write("include/big.h", bulk() + "constexpr int N = sizeof(TEXT(JOIN(TI, LE)));\n");
  EXPECT_EQ(size_of(big, "N", {"TILE=1"}), "2 cold");
  EXPECT_EQ(size_of(big, "N", {"TILE=100"}), "4 cold");
  EXPECT_EQ(size_of("#define TILE 10\n" + big, "N"), "3 cold");
}

TEST_F(StayingWarm, LeavesRedefinitionsAsAColdCompileHasThem) {
  EXPECT_EQ(size_of(big + "#define TILE 3\n", "TILE", {"TILE=3"}), "3 cold");
  EXPECT_EQ(artifact().log(), "");
  EXPECT_EQ(size_of(big + "#define TILE 4\n", "TILE", {"TILE=3"}), "4 warm");
  EXPECT_SAYS(artifact().log(), "k.cu:2: warning", "redefinition");

  dir.write("include/big.h", bulk() + "#define TILE 3\n#undef ROWS\n#define ROWS 20\n");
  EXPECT_EQ(size_of(big, "TILE", {"TILE=3"}), "3 cold");
  EXPECT_EQ(artifact().log(), "");
  EXPECT_EQ(size_of(big, "ROWS", {"ROWS=5"}), "20 cold");
}

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest's way to add parameters to a fixture.
class AnAddedMacro : public StayingWarm, public ::testing::WithParamInterface<const char*> {};

TEST_P(AnAddedMacro, IsNotSetBehindTheBackOfAHeaderThatAsksForIt) {
  toolchain = GetParam();
  dir.write("include/big.h", bulk() + R"(#ifdef ASKED
#define N 1
#elif defined(TESTED)
#define N 2
#elif JOIN(PAS, TED)
#define N 3
#else
#define N 4
#endif
#undef REMOVED
#pragma push_macro("PUSHED")
)");
  const auto seen = [](const std::string& name) {
    return concat("#ifdef ", name, "\n#define SEEN 10\n#else\n#define SEEN 20\n#endif\n");
  };
  ASSERT_EQ(size_of(big, "N"), "4 cold");
  EXPECT_EQ(size_of(big, "N + UNKNOWN", {"UNKNOWN=5"}), "9 warm");
  EXPECT_EQ(size_of(big, "N", {"ASKED"}), "1 cold");
  EXPECT_EQ(size_of(big, "N", {"TESTED"}), "2 cold");
  EXPECT_EQ(size_of(big, "N", {"PASTED"}), "3 cold");
  EXPECT_EQ(size_of(big + seen("REMOVED"), "SEEN", {"REMOVED"}), "20 cold");
  // push_macro would leave no trace of its macro in the header, but NVRTC ignores it.
  const std::string popping = "struct Own;\n#undef PUSHED\n#pragma pop_macro(\"PUSHED\")\n";
  EXPECT_EQ(size_of(big + popping + seen("PUSHED"), "SEEN", {"PUSHED=\"fixed\""}), "20 cold");
}

INSTANTIATE_TEST_SUITE_P(Toolchains, AnAddedMacro, ::testing::Values("12", "13"));

TEST_F(StayingWarm, WhileTheLastHeaderIsEditedOrUsesAChangingMacro) {
  const std::string top = big + "#include \"mine.h\"\n";
  const auto edited = [&](const std::string& value, Words defines = {}) {
    dir.write("mine.h", "constexpr int N = " + value + ";\n");
    return size_of(top, "N", std::move(defines));
  };
  EXPECT_EQ(edited("1"), "1 cold");
  EXPECT_EQ(edited("2"), "2 warm");
  EXPECT_EQ(edited("3"), "3 warm");
  EXPECT_EQ(edited("TILE", {"TILE=4"}), "4 warm");
  EXPECT_EQ(edited("TILE", {"TILE=5"}), "5 warm");
}

TEST_F(StayingWarm, WhenTheLastHeaderLeavesANamespaceOpen) {
  dir.write("opens.h", "namespace inner {\n");
  EXPECT_EQ(size_of(big + "#include \"opens.h\"\n}\n", "1"), "1 cold");
  EXPECT_EQ(size_of(big + "#include \"opens.h\"\n}\n", "2"), "2 warm");
}

TEST_F(StayingWarm, WhileAnUnrelatedFolderIsDiscovered) {
  dir.write("include/big.h",
            bulk() + "#define NAME <cuda/absent.h>\n#if __has_include(NAME)\n#endif\n");
  std::filesystem::create_directory(dir.path("include/cuda"));
  const Daemon parallel({"--jobs", "4"});
  std::ignore = parallel.client().compile(request(big + sized("1"), {}));
  EXPECT_EQ(parallel.stats().compiles, 2);
  EXPECT_EQ(parallel.stats().warm_compiles, 1);
}

TEST_F(StayingWarm, EndsWhenIdleAndBeginsAgainOnDemand) {
  const Daemon resting({"--jobs", "1"}, {"KILN_IDLE_RELEASE=0.05"});
  for (const unsigned size : {1U, 2U}) {
    EXPECT_EQ(size_in(resting.client().compile(request(big + sized(concat(size)), {}))), size);
    EXPECT_TRUE(resting.wait_for_log("A snapshot of", size));
    EXPECT_TRUE(eventually([&] {
      return resting.stats().header_cache_bytes == 0 &&
             children_of(resting.program().pid()).empty();
    }));
  }
}

TEST_F(StayingWarm, CompilesYieldToTheDaemon) {
  const auto niceness = [](int pid) { return ::getpriority(PRIO_PROCESS, static_cast<id_t>(pid)); };
  EXPECT_EQ(niceness(Workers::of(daemon).next_fork),
            std::min(19, niceness(daemon.program().pid()) + 5));
}

}  // namespace
}  // namespace kiln::test
