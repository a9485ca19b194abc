// What NVRTC is given so that it reads a source as nvcc does, and where it is stopped.

#include <gtest/gtest.h>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

class NvrtcDialect : public ::testing::Test {
 protected:
  [[nodiscard]] Artifact with_nvrtc(Request request) const {
    request.compiler = "nvrtc";
    return client.compile(request);
  }

  [[nodiscard]] Artifact with_nvrtc(const std::string& code, Words flags = {}) const {
    Request request = text_request(code);
    request.flags = std::move(flags);
    return with_nvrtc(request);
  }

  // 2 if the condition that `directive` opens holds, and else 1.
  [[nodiscard]] unsigned branch(const std::string& directive, Words flags = {}) const {
    return size_in(with_nvrtc(
        directive + "\n#define N 2\n#else\n#define N 1\n#endif\n" + sized("N"), std::move(flags)));
  }

  TempDir dir;
  Daemon daemon;
  Client client = daemon.client();
};

TEST_F(NvrtcDialect, AConditionalGetsNvccsAnswerWhereThatIsKnown) {
  EXPECT_EQ(branch("#ifdef __NVCC__"), 2);
  EXPECT_EQ(branch("#if __NVCC__ && defined __GNUC__"), 2);
  EXPECT_EQ(branch("#ifndef __GN\\\nUC__"), 1);
  EXPECT_EQ(branch("#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__"), 1);
  EXPECT_EQ(branch("#if INT_MAX > 32767 && CHAR_MIN <= 0"), 2);
  EXPECT_EQ(branch("#ifndef M_PI"), 1);
  EXPECT_EQ(branch("#ifdef __linux__", {"-U__linux__"}), 1);
  EXPECT_EQ(
      branch("#if defined(_WIN32) || defined(_OPENMP) || defined(__AVX2__) || defined(FLT_MAX)"),
      1);
  EXPECT_EQ(branch("#if PATH_MAX == 7", {"-DPATH_MAX=7"}), 2);
  EXPECT_EQ(branch("#ifndef _NV_TILES_H_"), 2);
  EXPECT_EQ(branch("#if __has_cpp_attribute(nodiscard)"), 2);
  EXPECT_ERROR(branch("#if __has_cpp_attribute(nodiscard) > 201603"), compile_failed, "needs nvcc");
  EXPECT_ERROR(branch("#if __has_cpp_attribute(nodiscard)", {"-std=c++14"}), compile_failed,
               "needs nvcc");
}

TEST_F(NvrtcDialect, TheStandInsFollowTheStandardThatIsAskedFor) {
  const std::string traits = "#include <type_traits>\n";
  EXPECT_EQ(branch(traits + "#if __cplusplus == 201103L", {"-std=c++11"}), 2);
  EXPECT_ERROR(branch(traits + "#ifdef __cpp_generic_lambdas", {"-std=c++11"}), compile_failed,
               "depends on __cpp_generic_lambdas");
  const std::string wide = traits + sized("1 + std::is_integral<__int128>::value");
  EXPECT_EQ(size_in(with_nvrtc(wide)), 2);
  EXPECT_EQ(size_in(with_nvrtc(wide, {"-std=c++17"})), 1);
}

TEST_F(NvrtcDialect, ADoubtCountsOnlyIfItIsReached) {
  EXPECT_EQ(branch("#if defined(__CUDACC__) || __GNUC__ > 4"), 2);
  EXPECT_EQ(branch("#if 0\n#if __GNUC__ > 4\n#endif\nauto x = L'é';\n#endif\n#if 1"), 2);
  EXPECT_EQ(branch("#define OLD (__GNUC__ < 5)\n#define P [[gnu::packed]]\n#if 1"), 2);
  EXPECT_ERROR(branch("\n#if __GNUC__ > 4"), compile_failed, "source.cu:2 depends on __GNUC__",
               "needs nvcc");
  EXPECT_ERROR(branch("#if 0\n#elif defined(PATH_MAX)"), compile_failed,
               "source.cu:2 depends on PATH_MAX");
  EXPECT_ERROR(branch("#ifdef __USE_FAST_MATH__"), compile_failed, "depends on __USE_FAST_MATH__");
  EXPECT_ERROR(branch("#ifdef _OPENMP", {"-Xcompiler", "-fopenmp"}), compile_failed,
               "depends on _OPENMP");
  EXPECT_ERROR(branch("#if __has_builtin(__builtin_clz)"), compile_failed,
               "depends on __has_builtin");
}

TEST_F(NvrtcDialect, AMacroCannotCarryADoubtPastIt) {
  EXPECT_ERROR(branch("#define VERSION (__GNUC__ * 100)\n#if VERSION > 400"), compile_failed,
               "nvcc");
  EXPECT_ERROR(branch("#define LONGEST PATH_MAX\n#if LONGEST > 400"), compile_failed, "nvcc");
  EXPECT_ERROR(branch("#define HAS defined(PATH_MAX)\n#if HAS"), compile_failed, "nvcc");
  EXPECT_ERROR(branch("#if VERSION > 4", {"-DVERSION=__GNUC__"}), compile_failed, "nvcc");
  EXPECT_EQ(
      size_in(with_nvrtc("#include <cstdint>\n#define MOST (UINT8_MAX - 250)\n" + sized("MOST"))),
      5);
}

TEST_F(NvrtcDialect, ADoubtIsSeenAfterMacrosAreExpandedWhateverIsAskedOfWarnings) {
  const std::string pasted = "#define CAT(a, b) a##b\n#if CAT(PATH, _MAX) > 1024";
  for (const Words& flags :
       {Words(), Words{"-w"}, Words{"-diag-suppress=193"}, Words{"-Werror", "all-warnings"},
        Words{"-Xcudafe", "--diag_suppress=undefined_preproc_id"}, Words{"-no-err-no"}}) {
    EXPECT_ERROR(branch(pasted, flags), compile_failed, "source.cu:2 depends on PATH_MAX");
    EXPECT_EQ(with_nvrtc("#if MINE\n#endif\n" + sized("1"), flags).log(), "");
  }
  EXPECT_ERROR(branch("%:ifdef __GNUC__\n%:endif\n#if 1"), compile_failed, "digraph");
}

TEST_F(NvrtcDialect, APassedOverAttributeIsSeenWhateverIsAskedOfWarnings) {
  const std::string start = "#define GNU(x) [[gnu::x]]\n";
  const std::string packed =
      start + "struct GNU(packed) S { char a; int b; };\n" + sized("sizeof(S)");
  const std::string harmless = start + "struct GNU(unheard_of) S {};\n" + sized("1");
  for (const Words& flags : {Words{"-diag-suppress=177,1097"},
                             Words{"-Xcudafe", "--diag_suppress=unrecognized_attribute"}}) {
    EXPECT_ERROR(with_nvrtc(packed, flags), compile_failed, "sets a layout");
    EXPECT_EQ(with_nvrtc(harmless, flags).log(), "");
  }
  EXPECT_ERROR(with_nvrtc(harmless, {"-diag-error=1097"}), compile_failed, "unheard_of");
  EXPECT_ERROR(with_nvrtc(packed, {"-no-err-no"}), compile_failed, "sets a layout");
  EXPECT_SAYS(with_nvrtc(harmless, {"-no-err-no"}).log(), ": warning: unknown");
  for (const std::string hiding :
       {"#pragma nv_diag_suppress 1097\n", "_Pragma(\"nv_diag_suppress=1097\")\n",
        "#line 9 \"made.cu\"\n", "# 9 \"/made.h\" 3\n"})
    EXPECT_ERROR(with_nvrtc(hiding + packed), compile_failed, "needs nvcc");
}

TEST_F(NvrtcDialect, AFileThatRenamesItselfKeepsItsDoubts) {
  EXPECT_ERROR(branch("#line 9 \"/src/made.cu\"\n#if __GNUC__ > 4"), compile_failed,
               "made.cu:9 depends on __GNUC__");
  EXPECT_EQ(branch("#line 9 \"made.cu\"\n#pragma nv_diag_suppress 177\n#if MINE"), 1);
}

TEST_F(NvrtcDialect, AHostMacroCannotBePastedOrQuotedUnseen) {
  const std::string start = R"(
    #define PLACEHOLDER_1 0,
    #define SECOND(a, b, ...) b
    #define PICK(x) SECOND(x 2, 1, )
    #define PASTE(x) PICK(PLACEHOLDER_##x)
    #define enabled(x) PASTE(x)
    #define QUOTE(x) #x
    #define SPELL(x) QUOTE(x)
  )";
  for (const std::string& use : {sized("enabled(__NVCC__)"), sized("sizeof SPELL(PATH_MAX)"),
                                 "#define HOST __GNUC__\n" + sized("sizeof SPELL(HOST)"),
                                 "#define N enabled(linux)\n" + sized("N"),
                                 "#if enabled(__NVCC__) == 2\n#endif\n" + sized("1")})
    EXPECT_ERROR(with_nvrtc(start + use), compile_failed, "needs nvcc");
  EXPECT_EQ(size_in(with_nvrtc(start + sized("enabled(__linux__) + enabled(MINE)"))), 3);
  EXPECT_EQ(size_in(with_nvrtc(start + "#define PATH_MAX 1\n" + sized("enabled(PATH_MAX)"))), 2);
}

TEST_F(NvrtcDialect, AConstexprMemberOfCxx11IsNotReadAsInCxx14) {
  const auto with_member = [&](const std::string& member) {
    return size_in(
        with_nvrtc("#include <type_traits>\nnamespace n { constexpr int one() { return 1; } }\n"
                   "struct S { constexpr S() {} static constexpr int two() { return 2; }\n" +
                       member + " };\n" + sized("S().f()"),
                   {"-std=c++11"}));
  };
  EXPECT_EQ(with_member("constexpr int f() const { return n::one() + two(); }"), 3);
  EXPECT_ERROR(with_member("constexpr int f() { return std::is_same<decltype(this), S*>() + 1; }"),
               compile_failed, "const only in C++11");
}

TEST_F(NvrtcDialect, TheMainFileNeedNotEndItsPacking) {
  EXPECT_EQ(
      size_in(with_nvrtc("#pragma pack(1)\nstruct S { char a; int b; };\n" + sized("sizeof(S)"))),
      5);
  dir.write("packs.h", "#pragma pack(1)\n");
  EXPECT_ERROR(with_nvrtc(file_request(dir.write("k.cu", "#include \"packs.h\"\n" + sized("1")))),
               compile_failed, "packs.h:1 packs classes");
}

TEST_F(NvrtcDialect, AMathsConstantIsTheCLibrarysWhateverIsDefined) {
  EXPECT_EQ(size_in(with_nvrtc(sized("sizeof(M_PI)"), {"-DM_PI=3.14f"})), 8);
}

TEST_F(NvrtcDialect, ARawStringKeepsTheBlanksAfterItsBackslash) {
  EXPECT_EQ(size_in(with_nvrtc("constexpr char text[] = R\"(// \\ \n)\";\n" + sized("text[4]"))),
            ' ');
}

TEST_F(NvrtcDialect, ADoubtInAHeaderIsNotLostInASnapshot) {
  dir.write("old.h",
            "#include <cuda_fp16.h>\n#define V __GNUC__\n#if V < 5\n#define OLD\n#endif\n");
  for (const char* size : {"1", "2", "3", "4"}) {
    const std::string file = dir.write("k.cu", "#include \"old.h\"\n" + sized(size));
    EXPECT_ERROR(with_nvrtc({.source = Source::file(file), .target = "sm_90a"}), compile_failed,
                 "old.h:3 depends on __GNUC__");
  }
}

TEST_F(NvrtcDialect, AMacroThatNamesADoubtfulOneMeansInCodeWhatItSays) {
  const std::string start =
      "#include <cstdint>\n#define TEXT(x) #x\n#define SPELL(x) TEXT(x)\n#define OWN "
      "M_total\n#define MOST SIZE_MAX\n";
  EXPECT_EQ(size_in(with_nvrtc(start + sized("sizeof(SPELL(OWN))"))), sizeof "M_total");
  EXPECT_EQ(branch(start + "#if MOST > 0xffffffff"), 2);
  EXPECT_EQ(branch("#if defined(__OPTIMIZE__) && !defined(_OPENMP) && !defined(M_total)", {"-O3"}),
            2);
}

TEST_F(NvrtcDialect, WithStdOpenMaxIsTheLibrarys) {
  EXPECT_EQ(size_in(with_nvrtc("#include <cmath>\nusing namespace std;\n" +
                               sized("sizeof(max(short(), short()))"))),
            2);
}

TEST_F(NvrtcDialect, ASourcesOwnMacroIsNotHostCode) {
  EXPECT_EQ(size_in(with_nvrtc("#define TORCH_CHECK(x) x\n" + sized("TORCH_CHECK(3)"))), 3);
}

TEST_F(NvrtcDialect, CodeThatKnowsNvrtcKeepsItsConditionals) {
  const std::string doubtful = "#if __GNUC__ > 4\n#define N 2\n#else\n#define N 1\n#endif\n";
  const std::string knowing = "#ifdef __CUDACC_RTC__\n#endif\n";
  EXPECT_EQ(size_in(with_nvrtc(knowing + doubtful + sized("N"))), 1);
  EXPECT_ERROR(with_nvrtc("// __CUDACC_RTC__\n" + doubtful + sized("N")), compile_failed,
               "__GNUC__");

  dir.write("library/doubtful.h", doubtful);
  dir.write("library/knowing.h", knowing);
  const auto compile = [&](const std::string& folder, const std::string& condition) {
    const std::string code =
        "#include <doubtful.h>\n#if " + condition + "\n#include <knowing.h>\n#endif\n" + sized("N");
    return with_nvrtc(file_request(dir.write(folder + "/k.cu", code), {dir.path("library")}));
  };
  EXPECT_EQ(size_in(compile("source", "1")), 1);
  EXPECT_ERROR(compile("source", "0"), compile_failed, "doubtful.h:1 depends on __GNUC__");
  EXPECT_ERROR(compile("library", "1"), compile_failed, "doubtful.h:1 depends on __GNUC__");
}

TEST_F(NvrtcDialect, HasIncludeAnswersAsOnTheHost) {
  EXPECT_EQ(branch("#if __has_include(<cstdint>) && __has_include(<vector>)"), 2);
  EXPECT_EQ(branch("#if __has_include(<windows.h>) || __has_include(\"absent.h\")"), 1);
  EXPECT_ERROR(branch("#if __has_include(<unistd.h>)"), compile_failed, "unistd.h", "needs nvcc");
  EXPECT_ERROR(branch("#define HEADER <sys/mman.h>\n#if __has_include(HEADER)"), compile_failed,
               "sys/mman.h");
}

TEST_F(NvrtcDialect, ASuppliedNameYieldsToTheSourcesOwn) {
  EXPECT_EQ(size_in(with_nvrtc("constexpr int M_PI = 3;\nconst int INT_MAX = 4;\n" +
                               sized("M_PI + INT_MAX + CHAR_BIT"))),
            15);
  EXPECT_EQ(size_in(with_nvrtc("enum Kind { ZERO, NAN, INFINITY };\n" +
                               sized("INFINITY + sizeof(uint)"))),
            6);
  EXPECT_EQ(size_in(with_nvrtc("#include <cmath>\nenum { FP_NAN = 9 };\n" + sized("FP_NAN"))), 9);
  EXPECT_EQ(size_in(with_nvrtc("#include <cuda/std/limits>\nconst int FLT_MAX = 8;\n" +
                               sized("FLT_MAX"))),
            8);
  EXPECT_EQ(size_in(with_nvrtc("#define M_PI 3\n" + sized("M_PI"), {"-Werror", "all-warnings"})),
            3);
  EXPECT_EQ(
      size_in(with_nvrtc(
          "__device__ char __lanemask_lt();\n__device__ short cudaGridDependencySynchronize();\n" +
          sized("sizeof(__lanemask_lt()) + sizeof(cudaGridDependencySynchronize()) + "
                "sizeof(__lanemask_gt())"))),
      7);
}

TEST_F(NvrtcDialect, ASourceForNvrtcAloneKeepsItsIntegers) {
  const std::string adds = "__global__ void k(uint64_t* sum) { atomicAdd(sum, 1); }\n";
  EXPECT_EQ(with_nvrtc("#include <cuda/std/cstdint>\n" + adds).kernels().at(0).symbol, "_Z1kPy");
  const std::string own =
      "#ifdef __CUDACC_RTC__\ntypedef unsigned long long uint64_t;\n#else\n#include "
      "<cstdint>\n#endif\n";
  EXPECT_EQ(with_nvrtc(own + "#include <cuda/std/cstdint>\n" + adds).kernels().at(0).symbol,
            "_Z1kPy");
}

TEST_F(NvrtcDialect, TheToolkitsHeadersLeaveItThoseToo) {
  for (const char* header : {"cuda_pipeline.h", "cooperative_groups/memcpy_async.h"}) {
    const std::string own = "typedef long long int64_t;\n#include <" + std::string(header) + ">\n";
    EXPECT_EQ(size_in(with_nvrtc(own + sized("sizeof(int64_t)"))), 8) << header;
  }
}

TEST_F(NvrtcDialect, CHeadersCanStandInsideExternC) {
  const std::string start =
      "extern \"C\" {\n#include <stdlib.h>\n#include <math.h>\n#include <stdint.h>\n}\n";
  EXPECT_EQ(size_in(with_nvrtc(start + sized("sizeof(std::sqrt(uint8_t()))"))), 8);
}

TEST_F(NvrtcDialect, AMacroCanIncludeCstdintAfterLibcudacxx) {
  const std::string start =
      "#include <cuda/std/cstdint>\n#include <cuda/std/type_traits>\n#define H <cstdint>\n#include "
      "H\n";
  EXPECT_EQ(size_in(with_nvrtc(start + sized("1 + cuda::std::is_same_v<int64_t, long>"))), 2);
}

TEST_F(NvrtcDialect, ManyUsesOfOneMissingNameHideNoOther) {
  std::string code;
  for (int i = 0; i < 150; ++i) code += "__device__ uint32_t v" + std::to_string(i) + ";\n";
  EXPECT_EQ(size_in(with_nvrtc(code + sized("sizeof(int64_t) + sizeof(ushort)"))), 10);
}

TEST_F(NvrtcDialect, TakingAKernelsAddressInAnUnmarkedFunctionInstantiatesIt) {
  const Artifact artifact = with_nvrtc(R"(
    template <int N> __global__ static void k(int* out) { cudaGridDependencySynchronize(); *out = N; }
    static void instantiate() { auto pointer = reinterpret_cast<void*>(&k<3>); })");
  EXPECT_EQ(artifact.kernels().at(0).name, "k<3>");
}

TEST_F(NvrtcDialect, AStopMovesNoLine) {
  EXPECT_EQ(size_in(with_nvrtc("#if defined( \\\n__GNU\\\nC__ /* a\n*/ )\n#endif\nstruct "
                               "__align__(\n8) A {} /*\n*/ typedef B;\n" +
                               sized("__LINE__"))),
            9);
}

}  // namespace
}  // namespace kiln::test
