// nvcc's results go through every tier, and hit only while the system's headers are what they were.

#include <gtest/gtest.h>

#include <filesystem>
#include <future>

#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/nvcc.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

TEST(NvccCaching, OneCompileServesThoseWhoWaitThenMemoryAndThenDisk) {
  Daemon daemon;
  const auto ask = [&] {
    return daemon.client().compile(text_request("int main() {}\n" + sized("3")));
  };
  const HeldCompile held(daemon);
  auto first = std::async(std::launch::async, ask);
  held.wait_for_start();
  auto second = std::async(std::launch::async, ask);
  ASSERT_TRUE(daemon.wait_for_log("Joining"));
  held.release();
  const Artifact compiled = first.get();
  EXPECT_EQ(second.get().origin(), Origin::joined);
  EXPECT_EQ(ask().origin(), Origin::memory);
  EXPECT_EQ(daemon.stats().compiles, 1);

  daemon.restart();
  const Artifact stored = ask();
  EXPECT_EQ(stored.origin(), Origin::disk);
  EXPECT_EQ(stored.compiler(), "nvcc");
  EXPECT_EQ(stored.key(), compiled.key());
  EXPECT_EQ(stored.code(), compiled.code());
  EXPECT_EQ(stored.notes(), compiled.notes());
}

TEST(NvccCaching, ARecordingKeepsTheCompilerAndItsBundleServesWithNoToolkit) {
  const TempDir dir;
  const Request device_only = text_request(sized("2"));
  const std::vector<Request> requests = {with_nvcc(device_only),
                                         text_request("int main() {}\n" + sized("3"))};
  {
    const Daemon recording({"--record", dir.path("requests")});
    std::ignore = recording.client().compile_all(requests);
  }
  const Finished warmed =
      Daemon().kiln({"warm", "--replay", dir.path("requests"), "-o", dir.path("bundle")});
  ASSERT_EQ(warmed.status, 0) << warmed.err;

  const Daemon daemon({"--bundle", dir.path("bundle"), "--no-compile", "--no-toolkit-search"},
                      {"KILN_TOOLKIT="});
  for (unsigned size = 2; const Artifact& artifact : daemon.client().compile_all(requests)) {
    EXPECT_EQ(artifact.origin(), Origin::bundle);
    EXPECT_EQ(artifact.compiler(), "nvcc");
    EXPECT_EQ(size_in(artifact), size++);
  }
  EXPECT_ERROR(daemon.client().compile(device_only), not_found, "--no-compile");
}

// cuda_fp16.h includes <nv/target>, and no scan of the source can see that.
TEST(NvccCaching, TheCallersOwnCcclIsReadAndOnlyTheLastRunMakesCode) {
  const TempDir dir;
  const Daemon daemon;
  dir.write("cccl/nv/target", "#define OWN 7\n#include_next <nv/target>\n");
  const std::string file = dir.write("src/k.cu", R"(#include <cuda_fp16.h>
    #ifndef OWN
    #define OWN 1
    #endif
    int main() {}
  )" + sized("OWN"));
  const Request request = file_request(file, {dir.path("cccl")});
  EXPECT_EQ(size_in(daemon.client().compile(request)), 7);
  const std::string log = daemon.program().err_so_far();
  EXPECT_EQ(log.find("Compiled k.cu"), log.rfind("Compiled k.cu")) << log;

  const std::uint64_t compiles = daemon.stats().compiles;
  EXPECT_EQ(size_in(daemon.client().compile(request)), 7);
  EXPECT_EQ(daemon.stats().compiles, compiles);
}

class SystemHeaders : public ::testing::Test {
 protected:
  [[nodiscard]] Artifact compile(const std::string& code) const {
    return daemon.client().compile(text_request(code));
  }

  TempDir dir;
  Daemon daemon{{}, {"CPLUS_INCLUDE_PATH=" + dir.path("first") + ':' + dir.path("second")}};
};

TEST_F(SystemHeaders, AnEditIsAMissInMemoryAndOnDiskAndChangesTheKey) {
  const std::string code = "#include <acme.h>\n" + sized("N");
  dir.write("second/acme.h", "#define N 1\n");
  const Artifact before = compile(code);
  EXPECT_EQ(size_in(before), 1);
  dir.write("second/acme.h", "#define N 1\n");
  dir.write("second/unread.h", "");
  EXPECT_EQ(compile(code).origin(), Origin::memory);

  dir.write("second/acme.h", "#define N 2\n");
  const Artifact after = compile(code);
  EXPECT_EQ(size_in(after), 2);
  EXPECT_NE(after.key(), before.key());

  daemon.stop();
  dir.write("second/acme.h", "#define N 3\n");
  daemon.start();
  EXPECT_EQ(size_in(compile(code)), 3);
}

TEST_F(SystemHeaders, OneThatIsInstalledOrShadowsAnotherIsAMiss) {
  const std::string code = "#include <acme/n.h>\n" + sized("N");
  EXPECT_ERROR(compile(code), compile_failed, "acme/n.h");
  dir.write("second/acme/n.h", "#define N 1\n");
  EXPECT_EQ(size_in(compile(code)), 1);
  dir.write("first/acme/n.h", "#define N 2\n");
  EXPECT_EQ(size_in(compile(code)), 2);
  std::filesystem::remove_all(dir.path("first"));
  EXPECT_EQ(size_in(compile(code)), 1);
}

TEST_F(SystemHeaders, OneThatIsInstalledAsALinkIsReadAndWatched) {
  const std::string code =
      "#if __has_include(<acme/n.h>)\n#include <acme/n.h>\n#endif\n" + sized("N");
  dir.write("opt/acme/n.h", "#include \"m.h\"\n");
  dir.write("first/unread.h", "");
  std::filesystem::create_symlink(dir.path("opt/acme"), dir.path("first/acme"));
  std::filesystem::create_symlink(dir.write("store/m.h", "#define N 1\n"),
                                  dir.path("opt/acme/m.h"));
  EXPECT_EQ(size_in(compile(code)), 1);
  dir.write("store/m.h", "#define N 2\n");
  EXPECT_EQ(size_in(compile(code)), 2);

  // `..` leads from where the link does, to a header that is not the system's.
  dir.write("first/beside.h", "#define N 3\n");
  dir.write("opt/beside.h", "#define N 4\n");
  dir.write("opt/acme/n.h", "#include \"../beside.h\"\n");
  EXPECT_ERROR(compile(code), invalid_argument, "opt/beside.h", "-I");
}

TEST_F(SystemHeaders, TheirFolderCanBeALinkThatIsPointedElsewhere) {
  for (const char* size : {"1", "2"}) {
    dir.write(concat(size, "/acme.h"), concat("#define N ", size, '\n'));
    dir.link("first", size);
    EXPECT_EQ(size_in(compile("#include <acme.h>\n" + sized("N"))), std::stoul(size));
  }
}

TEST_F(SystemHeaders, AHitTakesTheSameWayThroughDotDot) {
  for (const std::string size : {"1", "2"}) {
    dir.write("second/" + size + "/sub/acme.h", "#include \"../n.h\"\n");
    dir.write("second/" + size + "/n.h", "#define N " + size + '\n');
  }
  for (const std::string size : {"1", "2"}) {
    dir.link("first/sub", "../second/" + size + "/sub");
    EXPECT_EQ(size_in(compile("#include <sub/acme.h>\n" + sized("N"))), std::stoul(size));
  }
}

TEST_F(SystemHeaders, AnEqualOneCanBecomeASecondNameOfTheFirst) {
  namespace fs = std::filesystem;
  const std::string code = "constexpr int n = 1\n#include <a.h>\n#include <b.h>\n;" + sized("n");
  const std::string first = dir.write("first/a.h", "#pragma once\n+ 1\n");
  dir.write("first/b.h", "#pragma once\n+ 1\n");
  fs::last_write_time(first, fs::last_write_time(first) - std::chrono::hours(1));
  EXPECT_EQ(size_in(compile(code)), 3);
  dir.link("first/b.h", "a.h");
  EXPECT_EQ(size_in(compile(code)), 2);
}

TEST_F(SystemHeaders, OneThatWasJustInstalledIsNotTakenForTheRequestsOwnCopy) {
  namespace fs = std::filesystem;
  constexpr int copies = 30;
  std::string code =
      "constexpr int n = 0\n#include \"" + dir.write("own/a.h", "#pragma once\n+ 1\n") + "\"\n";
  const auto now = fs::file_time_type::clock::now();
  for (int age = 0; age < copies; ++age) {
    const std::string copy = dir.write(concat("first/", age, ".h"), "#pragma once\n+ 1\n");
    fs::last_write_time(copy, now - std::chrono::seconds(age));
    code += concat("#include <", age, ".h>\n");
  }
  EXPECT_EQ(size_in(compile(code + ';' + sized("n"))), copies + 1);
}

TEST_F(SystemHeaders, HasIncludeSeesOneAsSoonAsItIsInstalled) {
  const std::string code =
      "#if __has_include(<acme.h>)\n" + sized("2") + "#else\n" + sized("1") + "#endif\n";
  const Artifact without = compile(code);
  EXPECT_EQ(size_in(without), 1);
  EXPECT_EQ(without.compiler(), "nvrtc");
  EXPECT_EQ(compile(code).origin(), Origin::memory);

  dir.write("second/acme.h", "");
  const Artifact with = compile(code);
  EXPECT_EQ(size_in(with), 2);
  EXPECT_SAYS(with.notes().back(), "nvcc", "asks whether the system has acme.h");
  std::filesystem::remove(dir.path("second/acme.h"));
  EXPECT_EQ(size_in(compile(code)), 1);
}

TEST(ToolkitFolder, AsAnIncludeFolderCostsNoSecondCompileAndItsBundleIsWhole) {
  const TempDir dir;
  const std::string folder = first_toolkit().include_dirs.at(0);
  const std::string file = dir.write(
      "k.cu", "#define NAME <library_types.h>\n#include NAME\n" + sized("1 + CUDA_R_16F"));
  const Daemon daemon;
  for (const Request& request :
       {file_request(file, {folder}), with_nvcc(file_request(file, {folder}))}) {
    const std::uint64_t before = daemon.stats().compiles;
    EXPECT_EQ(size_in(daemon.client().compile(request)), 3);
    EXPECT_EQ(daemon.stats().compiles, before + 1) << request.compiler;
  }

  const Finished warmed =
      daemon.kiln({"warm", file, "-I", folder, "--target=sm_90a", "-o", dir.path("bundle")});
  ASSERT_EQ(warmed.status, 0) << warmed.err;
  const Daemon bare({"--bundle", dir.path("bundle"), "--no-compile", "--no-toolkit-search"},
                    {"KILN_TOOLKIT="});
  EXPECT_EQ(size_in(bare.client().compile(file_request(file, {folder}))), 3);
}

TEST(ToolkitFolder, ComesBeforeALaterFolderThatHasTheSameHeader) {
  const TempDir dir;
  dir.write("later/library_types.h", "constexpr int CUDA_R_16F = 40;\n");
  const std::string file = dir.write(
      "k.cu", "#define NAME <library_types.h>\n#include NAME\n" + sized("1 + CUDA_R_16F"));
  EXPECT_EQ(size_in(Daemon().client().compile(
                file_request(file, {first_toolkit().include_dirs.at(0), dir.path("later")}))),
            3);
}

}  // namespace
}  // namespace kiln::test
