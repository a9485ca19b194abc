// Inputs that must not link, and what the user is told of them.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/linking.hpp"

namespace kiln::test {
namespace {

class LinkFaults : public ::testing::Test {
 protected:
  std::string code_of(const std::string& source, const std::string& emit,
                      const std::string& target = "sm_90a") {
    Request request = text_request(source, target);
    request.emit = emit;
    return std::string(client.compile(request).code());
  }

  Artifact link(std::vector<Source> inputs, bool lto = true) {
    Request request = linking("", std::move(inputs));
    request.source = Source::text(stores_value, "main.cu");
    request.lto = lto;
    return client.compile(request);
  }

  Daemon daemon;
  Client client = daemon.client();
  TempDir dir;
};

TEST_F(LinkFaults, AnUndefinedSymbolIsNamedWithTheFilesThatUseIt) {
  const auto using_a = [](const std::string& declaration, const std::string& use) {
    return Source::text("namespace dsp { " + declaration + " }\n" + giving(use), "value.cu");
  };
  for (const bool lto : {true, false}) {
    EXPECT_ERROR(link({using_a("__device__ int tap(float, int*);", "dsp::tap(1, 0)")}, lto),
                 compile_failed, "main.cu does not link for sm_90a",
                 "dsp::tap(float, int*) is used in value.cu, and no input defines it");
    EXPECT_ERROR(link({using_a("extern __constant__ int gain;", "dsp::gain")}, lto), compile_failed,
                 "dsp::gain is used in value.cu");
    EXPECT_ERROR(link({using_a("__device__ int tap(); __device__ int (*taps[])() = {tap, nullptr};",
                               "dsp::taps[threadIdx.x]()")},
                      lto),
                 compile_failed, "dsp::tap() is used in value.cu");
    EXPECT_ERROR(link({using_a("struct Filter { __device__ virtual int order(); }; struct Low : "
                               "Filter {}; __device__ Filter* kept;",
                               "(dsp::kept = new dsp::Low) != nullptr")},
                      lto),
                 compile_failed, "dsp::Filter::order() is used in value.cu");
    EXPECT_ERROR(link({Source::text("int value() { return 1; }", "host.cu")}, lto), compile_failed,
                 "value() is used in main.cu", "host.cu:1 has a definition for the host");
    EXPECT_ERROR(link({Source::text("extern \"C\" " + giving("1"), "c.cu")}, lto), compile_failed,
                 "value() is used in main.cu", "c.cu defines extern \"C\" value");
  }
}

TEST_F(LinkFaults, ASymbolThatIsDefinedTwiceIsNamedWithBothFilesWhateverTheirKinds) {
  const std::vector<std::pair<Source, std::string>> inputs = {
      {Source::text(giving("1"), "text.cu"), "text.cu"},
      {Source::object(code_of(giving("2"), "ltoir"), "ir"), "ir"},
      {Source::object(code_of(giving("3"), "relocatable"), "cubin"), "cubin"},
      {Source::object(code_of(giving("4"), "relocatable", "compute_90"), "ptx"), "ptx"}};
  for (auto first = inputs.begin(); first != inputs.end(); ++first) {
    for (auto second = first; second != inputs.end(); ++second) {
      EXPECT_ERROR(link({first->first, second->first}), compile_failed,
                   concat("value() is defined more than once: in ", first->second, " and in ",
                          second->second, '.'));
    }
  }
  EXPECT_EQ(daemon.stats().worker_restarts, 0);
}

TEST_F(LinkFaults, AnObjectForAnotherTargetIsRefused) {
  const auto link_one_for = [&](const char* emit, const char* target) {
    return link({Source::object(code_of(giving("1"), emit, target), "theirs")});
  };
  EXPECT_ERROR(link_one_for("relocatable", "sm_80"), compile_failed, "theirs is for sm_80");
  EXPECT_ERROR(link_one_for("relocatable", "compute_100"), compile_failed,
               "theirs is for another target");
  EXPECT_ERROR(link_one_for("ltoir", "sm_100"), compile_failed, "theirs is for another target");
  EXPECT_TRUE(stores(link_one_for("ltoir", "sm_80"), 1));
}

TEST_F(LinkFaults, AnObjectFromANewerCompilerIsRefused) {
  for (const auto& [emit, target] :
       {std::pair("ltoir", "sm_90a"), {"relocatable", "sm_90a"}, {"relocatable", "compute_90"}}) {
    Request request =
        linking(stores_value, {Source::object(code_of(giving("1"), emit, target), "theirs")});
    request.toolchain = "12.9";
    EXPECT_ERROR(client.compile(request), compile_failed, "theirs",
                 "newer compiler than nvJitLink 12.9")
        << emit << ' ' << target;
  }
}

TEST_F(LinkFaults, WhatIsNoObjectOrIsDamagedIsRefusedAndHarmsNoLaterLink) {
  EXPECT_ERROR(link({Source::file(dir.write("empty.cubin", ""))}), compile_failed,
               "empty.cubin is empty");
  EXPECT_ERROR(link({Source::file(dir.write("text.ptx", giving("1")))}), compile_failed,
               "text.ptx is not PTX");
  EXPECT_ERROR(link({Source::file(dir.path("gone.a"))}), not_found, "gone.a");
  EXPECT_ERROR(link({Source::object(code_of(storing("1"), "code"), "whole")}), compile_failed,
               "whole is a whole program", "--emit relocatable");
  EXPECT_ERROR(
      link({Source::object(".version 8.0\n.target sm_90\n.func f() { nonsense; }\n", "bad")}),
      compile_failed, "bad was refused", "line 3");
  for (const char* emit : {"ltoir", "relocatable"}) {
    const std::string code = code_of(giving("1"), emit);
    for (const std::size_t size : {std::size_t{4}, std::size_t{70}, code.size() / 2})
      EXPECT_ERROR(link({Source::object(code.substr(0, size), "cut")}), compile_failed, "cut")
          << emit << size;
  }
  EXPECT_TRUE(stores(link({Source::text(giving("1"))}), 1));
}

TEST_F(LinkFaults, PtxLinksHoweverItWasSaved) {
  std::string ptx = code_of(giving("1"), "relocatable", "compute_90");
  const auto clean = instructions_of(link({Source::file(dir.write("clean.ptx", ptx))}).code());
  replace_all(ptx, "\n", "\r\n");
  for (const std::string& saved : {ptx, "\xef\xbb\xbf" + ptx, ptx + '\0'})
    EXPECT_TRUE(instructions_of(link({Source::file(dir.write("saved.ptx", saved))}).code()) ==
                clean);
}

TEST_F(LinkFaults, EveryInputsErrorsAndWarningsComeWithItsOwnPath) {
  const Source first = Source::file(dir.write("a/first.cu", giving("undeclared")));
  const Source second =
      Source::file(dir.write("b/second.cu", "\n__device__ int other() { return absent; }\n"));
  EXPECT_ERROR(link({first, second}), compile_failed, "main.cu was not linked",
               dir.path("a/first.cu:1"), "undeclared", dir.path("b/second.cu:2"), "absent");

  dir.write("a/first.cu", "__device__ int value() { int unused; return 1; }\n");
  EXPECT_SAYS(link({first}).log(), dir.path("a/first.cu"), "unused");
}

TEST_F(LinkFaults, AKernelThatIsAbsentOrAmbiguousIsAnError) {
  const Source hidden = Source::text(
      "static __global__ void __attribute__((used)) twice() {}\n"
      "__global__ void over(int) {}\n__global__ void over(float) {}\n");
  Request request = linking("static __global__ void __attribute__((used)) twice() {}\n", {hidden});
  request.kernels = {"ovre"};
  EXPECT_ERROR(client.compile(request), compile_failed, "No input has a kernel named 'ovre'",
               "Did you mean over");
  for (const char* name : {"over", "twice", "&twice"}) {
    request.kernels = {name};
    EXPECT_ERROR(client.compile(request), compile_failed, "have 2 kernels named") << name;
  }
  EXPECT_ERROR(client.compile(linking("", {Source::text(giving("1"))})), compile_failed,
               "No input has a kernel");
}

TEST_F(LinkFaults, ARequestThatMakesNoSenseIsRefusedAtOnce) {
  Request request = linking(stores_value, {Source::text(giving("1"))});
  request.emit = "ltoir";
  EXPECT_ERROR(client.compile(request), invalid_argument, "--emit ltoir", "nothing to link");
  request.emit = "fatbin";
  EXPECT_ERROR(client.compile(request), invalid_argument, "'fatbin'", "ltoir or relocatable");
  EXPECT_ERROR(link({Source::library("saxpy")}), invalid_argument, "saxpy is a library kernel");
  EXPECT_ERROR(link(std::vector(257, Source::text(""))), limit_exceeded, "257", "256");
  const std::string input = dir.write("value.cu", giving("1"));
  EXPECT_SAYS(daemon.kiln({"compile", "k.cu", "--link", input, "-o", input}).err,
              "the source itself");
  EXPECT_EQ(daemon.stats().compiles, 0);
}

TEST_F(LinkFaults, ADeclarationOfAnotherTypeOrSpaceIsRefusedAsByNvlink) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"__device__ float f(float);", "f(1)", "__device__ double f(float x) { return x; }"},
      {"__device__ int f();", "f()", "__device__ void f() {}"},
      {"extern \"C\" __device__ int f(int);", "f(1)",
       "extern \"C\" __device__ int f(int a, int b) { return a + b; }"},
      {"extern \"C\" __device__ int f(int);", "f(1)",
       "extern \"C\" __device__ int f(int* a, int b) { return *a = b; } __global__ void q() {}"},
      {"struct S { long x; }; extern \"C\" __device__ int f(S);", "f({1})",
       "extern \"C\" __device__ int f(long a) { return a; }"},
      {"extern __constant__ int f;", "f", "__device__ int f;"},
      {"extern __device__ int f;", "f", "__managed__ int f;"},
      {"extern __shared__ int f[];", "f[0]", "__device__ int f[4];"},
      {"inline __device__ int f[2];", "f[1]",
       "inline __device__ int f[200]; __global__ void q() { f[199] = 1; }"},
      {"extern __device__ int f[2];", "f[1]", "__device__ int f[1];"}};
  for (const auto& [declaration, use, definition] : cases) {
    const Source user = Source::text(declaration + giving(use), "user.cu");
    for (const bool lto : {true, false}) {
      EXPECT_ERROR(
          link({user, Source::text(definition, "owner.cu")}, lto), compile_failed,
          "is declared in user.cu with another type or memory space than it has in owner.cu");
    }
    EXPECT_ERROR(link({user, Source::object(code_of(definition, "relocatable"))}), compile_failed,
                 "is declared in user.cu");
  }
  EXPECT_EQ(link({Source::text("struct S { char c[9]; };\nextern __device__ int f[];\n"
                               "__device__ S g(S, char);" +
                               giving("f[g({}, 1).c[1]]")),
                  Source::text("struct S { char c[9]; };\n__device__ int f[3];\n"
                               "__device__ S g(S s, char) { return s; }")})
                .kernels()
                .size(),
            1);
}

TEST(LinkWithNoLinker, SaysWhatToInstallAndWorksOnceThatIsThere) {
  const server::Toolkit real = first_toolkit();
  const TempDir toolkit;
  std::filesystem::create_directory(toolkit.path("lib"));
  // A link would lead the daemon to the real folder's other files.
  const auto install = [&](const std::string& file) {
    std::filesystem::copy_file(file, toolkit.path(concat("lib/", file_name_of(file))));
  };
  install(real.nvrtc);
  install(real.builtins);
  const Daemon daemon({"--toolkit", toolkit.path(), "--no-toolkit-search"}, {"KILN_TOOLKIT="});
  const Request request = linking(stores_value, {Source::text(giving("1"))});
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "no nvJitLink",
               "pip install 'nvidia-nvjitlink>=13.");
  EXPECT_SAYS(run(daemon.command({"doctor"}), {"CUDA_VISIBLE_DEVICES="}).out, "Links are refused");

  const std::uint64_t before = daemon.stats().compiles;
  install(real.linker);
  EXPECT_TRUE(stores(daemon.client().compile(request), 1));
  EXPECT_EQ(daemon.stats().compiles, before + 1) << "The sources' keys do not cover the linker";
  EXPECT_ERROR(daemon.client().compile(text_request(
                   "__global__ void c() {}\n__global__ void p() { c<<<1, 1>>>(); }\n")),
               compile_failed, "libcudadevrt.a");
}

TEST(LinkerAfterARestart, GivesTheSameKeysUnlessItsFileHasChanged) {
  const server::Toolkit real = first_toolkit();
  const TempDir toolkit;
  std::filesystem::create_directory(toolkit.path("lib"));
  const auto own = [&](const std::string& file) { return concat("lib/", file_name_of(file)); };
  for (const std::string& file : {real.nvrtc, real.builtins, real.linker})
    std::filesystem::copy_file(file, toolkit.path(own(file)));
  Daemon daemon({"--toolkit", toolkit.path(), "--no-toolkit-search"}, {"KILN_TOOLKIT="});
  const Request request = linking(stores_value, {Source::text(giving("1"))});
  ASSERT_EQ(daemon.client().compile(request).origin(), Origin::compiled);

  daemon.restart();
  EXPECT_EQ(daemon.client().compile(request).origin(), Origin::disk);

  daemon.stop();
  toolkit.write(own(real.linker), "This is no library.");
  daemon.restart();
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "cannot use nvJitLink");
}

}  // namespace
}  // namespace kiln::test
