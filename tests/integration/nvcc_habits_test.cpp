// Files as editors save them, and errors that say what to do.

#include <gtest/gtest.h>

#include "proto/source/encoding.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

std::string with_line_ends(std::string_view text, std::string_view end) {
  std::string out;
  for (const char letter : text) out += letter == '\n' ? end : std::string_view(&letter, 1);
  return out;
}

std::string utf16(std::u16string_view text, bool little_endian) {
  std::string bytes;
  for (const char16_t unit : u"\ufeff" + std::u16string(text)) {
    for (const bool low : {little_endian, !little_endian})
      bytes += static_cast<char>(low ? unit : unit >> 8U);
  }
  return bytes;
}

TEST(Encodings, Utf16BecomesUtf8WhateverItHolds) {
  for (const bool little_endian : {true, false}) {
    EXPECT_EQ(proto::plain_text(utf16(u"a\u00e9\u6838\U0001F525\r\n\r", little_endian)),
              "a\u00e9\u6838\U0001F525\n\n");
    EXPECT_EQ(proto::plain_text(utf16(std::u16string{0xd800, u'a', 0xdc00}, little_endian) + 'x'),
              "\ufffda\ufffd\ufffd");
  }
}

TEST(Encodings, EveryWayToSaveASourceHeaderAndManifestGivesTheCleanFilesKernel) {
  const auto wide = [](const std::string& text) {
    return std::u16string(text.begin(), text.end());
  };
  const std::vector<std::function<std::string(const std::string&)>> ways = {
      [](const auto& text) { return text; },
      [](const auto& text) { return "\xef\xbb\xbf" + text; },
      [](const auto& text) { return with_line_ends(text, "\r\n"); },
      [](const auto& text) { return with_line_ends(text, "\r"); },
      [&](const auto& text) { return utf16(wide(with_line_ends(text, "\r\n")), true); },
      [&](const auto& text) { return utf16(wide(text), false); }};
  const TempDir dir;
  const Daemon daemon({"--library", dir.path()});
  for (const auto& saved : ways) {
    dir.write("kiln.yaml",
              saved("kernels:\n  mine:\n    source: my kernels/k.cu\n    parameters: {M: 2}\n"));
    dir.write("my kernels/n.h", saved("// A comment\n#define N \\\n  3\n"));
    dir.write("my kernels/k.cu",
              saved("// A comment\n#include \"n.h\"\n" + sized("N + M + __LINE__")));
    EXPECT_EQ(
        size_in(daemon.client().compile({.source = Source::library("mine"), .target = "sm_80"})),
        8);
  }
  EXPECT_EQ(daemon.stats().compiles, 1);
  EXPECT_EQ(size_in(daemon.client().compile(
                file_request(dir.write("\u6838.cu", "// caf\xe9\n" + sized("4"))))),
            4);
}

TEST(Encodings, AByteThatEndsTheSourceForNvrtcHidesNothing) {
  const TempDir dir;
  const Daemon daemon;
  // The comment is in Windows-1251.
  const std::string source = "__global__ void first() {}\n// \xe4\xeb\xff\n" + sized("4");
  Request request = file_request(dir.write("k.cu", source));
  const Artifact artifact = daemon.client().compile(request);
  EXPECT_EQ(artifact.kernels().size(), 2);
  EXPECT_SAYS(artifact.notes().at(0), "k.cu:2 has the byte 0xFF");

  request.strict = true;
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "k.cu:2 has the byte 0xFF",
               "--strict");
  request.source = Source::file(dir.write("outer.cu", "#include \"k.cu\"\n"));
  EXPECT_EQ(daemon.client().compile(request).kernels().size(), 2);
}

TEST(Strict, TurnsHelpOffEvenIfTheHelpedKernelIsCached) {
  const TempDir dir;
  const Daemon daemon;
  Words command = {"compile", dir.write("k.cu", storing("__lanemask_lt()")), "--target=sm_80"};
  EXPECT_EQ(daemon.kiln(command).status, 0);
  command.emplace_back("--strict");
  EXPECT_SAYS(daemon.kiln(command).err, "\"__lanemask_lt\" is undefined");
}

TEST(Help, NeverHidesAHeaderThatTheClientHasYetToSend) {
  const TempDir dir;
  const Daemon daemon;
  Request request = file_request(dir.write("k.cu", R"(#include <iostream>
#define NAME "tuning.h"
#if __has_include(NAME)
#include NAME
#else
#define N 3
#endif
int main() { std::cout << N; }
)" + sized("N")));
  EXPECT_EQ(size_in(daemon.client().compile(request)), 3);
  dir.write("tuning.h", "#define N 5\n");
  EXPECT_EQ(size_in(daemon.client().compile(request)), 5);
  request.strict = true;
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "iostream");
}

TEST(Help, AConditionGoesAsUnderNvccUnlessTheFileKnowsNvrtc) {
  const Daemon daemon;
  const auto holds = [&](const std::string& condition) {
    return daemon.client().compile(text_request("// Not __NVCC__.\n# if " + condition + '\n' +
                                                sized("2") + "#else\n" + sized("1") + "#endif\n"));
  };
  EXPECT_EQ(holds("defined(__GNUC__) || defined(__CUDACC_RTC__)").compiler(), "nvrtc");
  EXPECT_EQ(holds("defined(__linux__)").compiler(), "nvrtc");
  EXPECT_EQ(size_in(holds("defined(__GNUC__)")), 2);
  const Artifact doubtful = holds("__GNUC__ > 4");
  EXPECT_EQ(size_in(doubtful), 2);
  EXPECT_SAYS(doubtful.notes().back(), "nvcc", "source.cu:2", "__GNUC__");
}

TEST(Help, DeclaresWhatAConditionalGraphNodeCalls) {
  const Artifact artifact = Daemon().client().compile(text_request(
      "__global__ void k(unsigned long long handle) { cudaGraphSetConditional(handle, 1); }",
      "compute_90"));
  EXPECT_SAYS(artifact.code(), ".extern .func cudaGraphSetConditional");
}

TEST(Help, KeepsWarmHeadersAndHits) {
  const Daemon daemon({"--jobs", "1"});
  const auto compile = [&](const std::string& size) {
    return daemon.client().compile(
        text_request("#include <cstdint>\n#include <cooperative_groups.h>\n" + sized(size)));
  };
  EXPECT_EQ(size_in(compile("1")), 1);
  EXPECT_EQ(size_in(compile("2")), 2);
  EXPECT_EQ(daemon.stats().warm_compiles, 1);
  EXPECT_EQ(compile("2").origin(), Origin::memory);
}

TEST(Remedies, AWrongKernelNameListsWhatThereIs) {
  const Daemon daemon;
  const std::string templates =
      "template <class T, int N>\n__global__ void __launch_bounds__(64) fill(T*) {}\n";
  const auto compile = [&](Words kernels) {
    Request request = text_request(templates + R"(
#define NOT_ONE __global__ void hidden()
namespace demo::inner { struct S { int a; }; __global__ void scale(float) {} }
__global__ void bump(char   c) {}  // __global__ void commented()
__global__ void bump(double d) {}
)");
    request.kernels = std::move(kernels);
    return daemon.client().compile(request);
  };
  EXPECT_ERROR(compile({"fill<int, 1>", "demo::inner::scael"}), compile_failed,
               "'demo::inner::scael' names no kernel. Did you mean demo::inner::scale?",
               "declares fill<...>, demo::inner::scale, bump.");
  EXPECT_ERROR(compile({"fill"}), compile_failed, "fill is a template");
  EXPECT_ERROR(compile({"bump"}), compile_failed, "bump(char c), bump(double d)",
               "--kernel '(void (*)(char c)) bump'");
  EXPECT_EQ(size_in(compile({"(void (*)(char c)) bump"})), 1);
  EXPECT_ERROR(daemon.client().compile(text_request(templates)), compile_failed,
               "--kernel 'fill<...>'");
}

TEST(Remedies, PtxasErrorsHavePlainNamesAndAWayOut) {
  const Daemon daemon;
  EXPECT_ERROR(daemon.client().compile(
                   text_request("__device__ int elsewhere(int);" + storing("elsewhere(1)"))),
               compile_failed, "source.cu:1: error: ptxas: ", "'elsewhere(int)'",
               "Name the file that defines it with --link");

  const Source source =
      Source::text("#include \"sum.h\"\n" + storing("sum(*out)"))
          .with_header("sum.h",
                       "__device__ __forceinline__ int sum(int x) {\n\n asm(\"bad.op;\");\n"
                       "return __match_any_sync(1, x); }");
  EXPECT_ERROR(daemon.client().compile({.source = source, .target = "sm_80"}), compile_failed,
               "sum.h:3: error: ptxas: ", "'bad'");
  EXPECT_ERROR(
      daemon.client().compile(text_request("__global__ void big(int* o) { __shared__ int t[16384]; "
                                           "t[*o] = 1; __syncthreads(); *o = t[o[1]]; }",
                                           "sm_80")),
      compile_failed, "source.cu:1: error: ptxas: ", "'big(int*)'", "Make it dynamic");
}

}  // namespace
}  // namespace kiln::test
