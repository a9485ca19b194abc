// Which compiler serves a request, and what is said when the one that it needs may not be used.

#include <gtest/gtest.h>

#include <filesystem>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/nvcc.hpp"

namespace kiln::test {
namespace {

// The launch is on line 3.
Request launching() {
  return text_request(sized("4") + "void run() { k<<<1, 1>>>({}); }\n");
}

Words only_toolkit(const std::string& folder) {
  return {"KILN_NO_TOOLKIT_SEARCH=1", "KILN_TOOLKIT=" + folder};
}

TEST(CompilerChoice, DeviceCodeStaysOnNvrtcUnlessNvccIsAskedFor) {
  const Daemon daemon;
  const Request request = text_request(
      "#include <cstdint>\n// int main() { k<<<1, 1>>>(); }\n"
      "#if 0\nint main() {}\n#endif\n" +
      sized("sizeof(int64_t)"));
  const Artifact usual = daemon.client().compile(request);
  EXPECT_EQ(usual.compiler(), "nvrtc");
  const Artifact asked = daemon.client().compile(with_nvcc(request));
  EXPECT_EQ(asked.compiler(), "nvcc");
  EXPECT_EQ(size_in(asked), 8);
  EXPECT_NE(asked.key(), usual.key());
}

TEST(CompilerChoice, PlainHostCodeGoesStraightToNvccWithTheReason) {
  // NVRTC would end this request at the memory limit.
  const Daemon daemon({"--compile-memory=400M"});
  const Artifact artifact = daemon.client().compile(text_request(
      "int main() {}\n#ifdef __CUDACC_RTC__\n" + runaway() + "#else\n" + sized("4") + "#endif\n"));
  EXPECT_EQ(artifact.compiler(), "nvcc");
  EXPECT_EQ(size_in(artifact), 4);
  EXPECT_EQ(artifact.notes(), Words{"This went to nvcc, since source.cu:1 defines main."});
}

TEST(CompilerChoice, WhatNvrtcTurnsDownGoesToNvccWithNvrtcsReason) {
  const Artifact artifact =
      Daemon().client().compile(text_request("\n#include <unistd.h>\n" + sized("sizeof(off_t)")));
  EXPECT_EQ(artifact.compiler(), "nvcc");
  EXPECT_EQ(size_in(artifact), 8);
  EXPECT_SAYS(artifact.notes().at(0), "source.cu:2 includes unistd.h");
}

TEST(CompilerChoice, ATypoInDeviceCodeShowsItsOwnErrorAndNoneThatOnlyNvccHas) {
  const Daemon daemon;
  try {
    std::ignore = daemon.client().compile(
        text_request("int one() { return 1; }\n" + storing("one() + tpyo")));
    ADD_FAILURE() << "It compiled";
  } catch (const Error& error) {
    EXPECT_SAYS(error.what(), "source.cu:2: error", "\"tpyo\" is undefined");
    EXPECT_EQ(std::string(error.what()).find("__host__"), std::string::npos) << error.what();
    EXPECT_EQ(std::string(error.what()).find("nvcc"), std::string::npos) << error.what();
  }
}

TEST(CompilerChoice, ARequestForNvrtcAloneIsRefusedWithTheConstructAndItsLine) {
  const Daemon daemon;
  Request request = launching();
  request.compiler = "nvrtc";
  EXPECT_ERROR(daemon.client().compile(request), compile_failed,
               "source.cu:3 launches a kernel, so it needs nvcc", "Leave out --compiler nvrtc");
  request.source = Source::text("#include <unistd.h>\n" + sized("1"));
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "source.cu:1", "unistd.h",
               "needs nvcc");
}

TEST(CompilerChoice, StrictNeverRunsNvccAndAnUnknownCompilerIsRefused) {
  const Daemon daemon;
  Request request = launching();
  request.strict = true;
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "source.cu:3: error");
  EXPECT_ERROR(daemon.client().compile(with_nvcc(request)), invalid_argument, "--strict", "nvcc");
  request.compiler = "clang";
  EXPECT_ERROR(daemon.client().compile(request), invalid_argument, "clang", "nvrtc", "nvcc");
}

TEST(CompilerChoice, WithNoNvccTheRefusalSaysHowToInstallItAndDeviceCodeStillCompiles) {
  const Daemon daemon({}, only_toolkit(built("share/kiln/toolkits/12.9")));
  EXPECT_ERROR(daemon.client().compile(launching()), compile_failed,
               "source.cu:3 launches a kernel, so it needs nvcc",
               "conda install -c conda-forge cuda-nvcc=12.9");
  EXPECT_ERROR(daemon.client().compile(nvcc_request(sized("1"))), compile_failed, "no nvcc 12.9");
  EXPECT_ERROR(daemon.client().compile(text_request(storing("tpyo"))), compile_failed,
               "source.cu:1: error", "\"tpyo\" is undefined");
  EXPECT_EQ(size_in(daemon.client().compile(text_request(sized("2")))), 2);

  const Finished doctor = run(daemon.command({"doctor"}), {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(doctor.status, 0) << doctor.out;
  EXPECT_SAYS(doctor.out, "Sources that need nvcc are refused for CUDA 12.9", "cuda-nvcc=12.9");
}

TEST(CompilerChoice, InstallingNvccAndThenItsHostCompilerEachEndTheCachedRefusal) {
  const TempDir dir;
  const server::Toolkit toolkit = first_toolkit();
  dir.link("cuda/lib", std::string(folder_of(toolkit.nvrtc)));
  dir.link("cuda/include", toolkit.include_dirs.at(0));
  Words environment = only_toolkit(dir.path("cuda"));
  environment.push_back("NVCC_CCBIN=" + dir.path("g++"));
  const Daemon daemon({}, environment);
  const Client client = daemon.client();
  for (int ask = 0; ask < 2; ++ask) {
    EXPECT_ERROR(client.compile(launching()), compile_failed, "source.cu:3 launches a kernel",
                 "pip install 'cuda-toolkit[nvcc]==13.");
  }
  EXPECT_EQ(daemon.stats().compiles, 1);

  dir.link("cuda/bin", std::string(folder_of(first_nvcc())));
  EXPECT_ERROR(client.compile(launching()), compile_failed, "source.cu:3 launches a kernel",
               "apt install g++");
  dir.link("g++", "/usr/bin/g++");
  EXPECT_EQ(size_in(client.compile(launching())), 4);
}

// A toolkit whose nvcc is a shell script that does `first`, and then starts the real one.
Words toolkit_with_a_script(const TempDir& dir, const std::string& first) {
  const server::Toolkit toolkit = first_toolkit();
  dir.link("cuda/lib", std::string(folder_of(toolkit.nvrtc)));
  dir.link("cuda/include", toolkit.include_dirs.at(0));
  std::ignore = dir.script("cuda/bin/nvcc", concat(first, "\nexec '", first_nvcc(), "' \"$@\""));
  return only_toolkit(dir.path("cuda"));
}

TEST(CompilerChoice, AScriptThatStartsNvccStandsForThatNvcc) {
  const TempDir dir;
  const Daemon daemon({}, toolkit_with_a_script(dir, ""));
  EXPECT_EQ(size_in(daemon.client().compile(launching())), 4);
}

TEST(CompilerChoice, AnNvccThatWasKilledOrFailedOnceIsNotTakenForBroken) {
  for (const char* mishap : {"kill -KILL $$", "exit 1"}) {
    const TempDir dir;
    const Daemon daemon({}, toolkit_with_a_script(dir, concat("mkdir '", dir.path("once"),
                                                              "' 2>/dev/null && ", mishap)));
    ASSERT_TRUE(eventually([&] { return stamp_of(dir.path("once")).has_value(); }));
    EXPECT_EQ(size_in(daemon.client().compile(launching())), 4) << mishap;
  }
}

TEST(CompilerChoice, AManifestNamesOneForAKernelOrAVariantAndARequestOverridesIt) {
  const TempDir dir;
  dir.write("k.cu", sized("1"));
  dir.write("kiln.yaml", R"(kernels:
  k:
    compiler: nvcc
    variants:
      - {name: new, requires: [clusters]}
      - {name: old, compiler: nvrtc}
)");
  const Daemon daemon({"--library", dir.path()});
  const auto served = [&](const char* target, const char* compiler) {
    return daemon.client()
        .compile({.source = Source::library("k"), .target = target, .compiler = compiler})
        .compiler();
  };
  EXPECT_EQ(served("sm_90", ""), "nvcc");
  EXPECT_EQ(served("sm_80", ""), "nvrtc");
  EXPECT_EQ(served("sm_90", "nvrtc"), "nvrtc");

  dir.write("kiln.yaml", "kernels:\n  k:\n    compiler: gcc\n");
  EXPECT_ERROR(served("sm_90", ""), invalid_argument, "kiln.yaml:3", "gcc");
}

TEST(CompilerChoice, TheCommandSaysWhichServed) {
  const TempDir dir;
  const Daemon daemon;
  const auto compile = [&](Words more) {
    more.insert(more.begin(), {"compile", dir.write("k.cu", sized("1")), "--target=sm_80"});
    return daemon.kiln(more);
  };
  EXPECT_EQ(nlohmann::json::parse(compile({"--json"}).out).at("compiler"), "nvrtc");
  EXPECT_EQ(nlohmann::json::parse(compile({"--json", "--compiler=nvcc"}).out).at("compiler"),
            "nvcc");
  EXPECT_SAYS(compile({"--compiler=nvcc"}).out, "by nvcc 13.", "from memory");
  EXPECT_EQ(compile({"--compiler=gcc"}).status, 2);
}

}  // namespace
}  // namespace kiln::test
