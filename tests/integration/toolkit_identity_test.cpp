// Two toolkits share their entries if, and only if, they would compile alike.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.hpp"
#include "tests/integration/two_toolkits.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/nvcc.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

TEST_F(TwoToolkits, DotDotLeavesALinkedFolderAsItDoesForNvrtc) {
  for (const char* number : {"1", "3"}) {
    dir.write(concat("1/cuda/include/", number, "/sub/up.h"), "#include \"../value.h\"\n");
    dir.write(concat("1/cuda/include/", number, "/value.h"), concat("#define N ", number, '\n'));
  }
  dir.write("1/cuda/include/value.h", "#define N 7\n");
  dir.write("1/cuda/include/n.h", "#include <sub/up.h>\n");
  dir.link("1/cuda/include/sub", "1/sub");
  serve_from("1/cuda");
  dir.link("1/cuda/include/sub", "3/sub");
  EXPECT_EQ(n(), 3);

  // The key does not cover what lies beside a linked folder, so the request must bring it.
  fs::rename(dir.path("1/cuda/include/3"), dir.path("outside"));
  dir.link("1/cuda/include/sub", dir.path("outside/sub"));
  EXPECT_ERROR(compile(), invalid_argument, "outside/value.h", "-I");
  Request request = text_request("#include <n.h>\n" + sized("N"));
  request.include_dirs = {dir.path("outside")};
  EXPECT_EQ(size_in(daemon->client().compile(request)), 3);
}

TEST_F(TwoToolkits, AFolderCanBecomeALinkToAnEqualOneElsewhere) {
  for (const std::string above : {"1/cuda/include", "outside"}) {
    dir.write(above + "/sub/up.h", "#include \"../value.h\"\n");
    dir.write(above + "/value.h", above == "outside" ? "#define N 3\n" : "#define N 1\n");
  }
  dir.write("1/cuda/include/n.h", "#include <sub/up.h>\n");
  serve_from("1/cuda");
  fs::remove_all(dir.path("1/cuda/include/sub"));
  dir.link("1/cuda/include/sub", dir.path("outside/sub"));
  EXPECT_ERROR(compile(), invalid_argument, "outside/value.h", "-I");
}

TEST_F(TwoToolkits, AnEmptyFolderCountsUnlessItIsForBytecode) {
  fs::create_directory(dir.path("1/cuda/include/empty"));
  serve_from("1/cuda");
  const Request request = text_request("#include <empty/../n.h>\n" + sized("N"));
  EXPECT_EQ(size_in(daemon->client().compile(request)), 1);
  dir.write("1/cuda/include/__pycache__/__init__.cpython-312.pyc", "This machine's own.");
  EXPECT_EQ(daemon->client().compile(request).origin(), Origin::memory);
  fs::remove(dir.path("1/cuda/include/empty"));
  EXPECT_THROW(std::ignore = daemon->client().compile(request), Error);
  dir.link("1/cuda/include/empty", "nowhere");
  EXPECT_THROW(std::ignore = daemon->client().compile(request), Error);
}

TEST_F(TwoToolkits, AHeaderAmongTheBytecodeMustComeWithTheRequest) {
  const std::string header = dir.write("1/cuda/include/__pycache__/odd.h", "#define N 3\n");
  serve_from("1/cuda");
  Request request = text_request("#include <__pycache__/odd.h>\n" + sized("N"));
  EXPECT_ERROR(daemon->client().compile(request), invalid_argument, header, "-I");
  request.include_dirs = {dir.path("1/cuda/include")};
  EXPECT_EQ(size_in(daemon->client().compile(request)), 3);
  dir.write("1/cuda/include/__pycache__/odd.h", "#define N 4\n");
  EXPECT_EQ(size_in(daemon->client().compile(request)), 4);
}

TEST_F(TwoToolkits, AnEqualHeaderCanBecomeASecondNameOfTheFirst) {
  const std::string text =
      "#pragma once\n#ifdef N\n#undef N\n#define N 1\n#else\n#define N 4\n#endif\n";
  const std::string first = dir.write("1/cuda/include/first.h", text);
  const std::string second = dir.write("1/cuda/include/second.h", text);
  dir.write("1/cuda/include/n.h", "#include <first.h>\n#include <second.h>\n");
  serve_from("1/cuda");
  dir.link("1/cuda/include/second.h", "first.h");
  EXPECT_EQ(n(), 4);
  fs::remove(second);
  fs::copy_file(first, second);
  EXPECT_EQ(n(), 1);
  fs::remove(second);
  fs::create_hard_link(first, second);
  EXPECT_EQ(n(), 4);
}

TEST_F(TwoToolkits, AHeaderCanBeNamedAsAPythonFile) {
  for (const std::string name : {"n.py", "n.pyc"}) {
    dir.write("1/cuda/include/" + name, "#define N 1\n");
    dir.write("1/cuda/include/n.h", concat("#include <", name, ">\n"));
    serve_from("1/cuda");
    dir.write("1/cuda/include/" + name, "#define N 3\n");
    EXPECT_EQ(n(), 3) << name;
  }
}

TEST_F(TwoToolkits, LineInformationFollowsAToolkitThatMovesAndOtherCodeStaysCached) {
  dir.write("1/cuda/include/triple.h", "__device__ inline int triple(int x) { return 3 * x; }\n");
  dir.link("current", "1");
  serve_from("current/cuda");
  Request request = text_request(
      "#include <triple.h>\n__global__ void k(int* x) { *x = triple(*x); }", "compute_90");
  request.flags = {"-lineinfo"};
  const auto ptx = [&] { return std::string(daemon->client().compile(request).code()); };
  EXPECT_SAYS(ptx(), "/1/cuda/include/triple.h");

  fs::rename(dir.path("1"), dir.path("moved"));
  dir.link("current", "moved");
  EXPECT_SAYS(ptx(), "/moved/cuda/include/triple.h");
  EXPECT_EQ(compile().origin(), Origin::memory);
}

TEST_F(TwoToolkits, LineInformationHoldsNoTimeOfAHeader) {
  const std::string header = dir.write("1/cuda/include/triple.h",
                                       "__device__ inline int triple(int x) { return 3 * x; }\n");
  Request request =
      text_request("#include <triple.h>\n__global__ void k(int* x) { *x = triple(*x); }");
  request.flags = {"-lineinfo"};
  serve_from("1/cuda");
  const Artifact first = daemon->client().compile(request);
  fs::last_write_time(header, fs::last_write_time(header) - std::chrono::hours(1));
  serve_from("1/cuda");
  const Artifact fresh = daemon->client().compile(request);
  EXPECT_EQ(fresh.origin(), Origin::compiled);
  EXPECT_EQ(fresh.key(), first.key());
  EXPECT_TRUE(fresh.code() == first.code());
}

// A build script's "$CUDA_HOME/include" and "$(dirname nvcc)/../include" give such paths.
TEST_F(TwoToolkits, AHeaderIsReadOnceThoughItsAbsolutePathIsNotPlain) {
  dir.write("1/cuda/include/once.h", "#pragma once\n+ 1\n");
  serve_from("1/cuda");
  for (const char* way : {"1/cuda//include", "1/cuda/lib/../include"}) {
    const std::string code = concat("constexpr int n = 1\n#include <once.h>\n#include <",
                                    dir.path(way), "/once.h>\n;", sized("n"));
    EXPECT_EQ(size_in(daemon->client().compile(text_request(code))), 2) << way;
  }
}

// A toolkit in "1/cuda" with the real headers and a few more, and an nvcc that searches those.
class MovableToolkit : public ::testing::TestWithParam<const char*> {
 protected:
  MovableToolkit() {
    link_nvrtc(dir, "1/cuda");
    const std::string headers = first_toolkit().include_dirs.at(0);
    for (const auto& entry : fs::directory_iterator(headers))
      dir.link("1/cuda/include/" + entry.path().filename().native(), entry.path());
    const std::string nvcc = absolute_path(first_nvcc());
    std::string profile = read_text(nvcc + ".profile");
    replace_all(profile, "$(_HERE_)", folder_of(nvcc));
    dir.write("1/cuda/bin/nvcc.profile",
              profile +
                  "\nINCLUDES = \"-I$(_HERE_)/../include\" $(_SPACE_)\n"
                  "SYSTEM_INCLUDES = \"-isystem\" \"$(_HERE_)/../include/cccl\" $(_SPACE_)\n");
    fs::copy_file(nvcc, dir.path("1/cuda/bin/nvcc"));
  }

  void copy_to(std::string_view folder) const {
    fs::copy(dir.path("1"), dir.path(folder),
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }

  [[nodiscard]] Artifact compile(const std::string& code, std::string_view prefix,
                                 std::string_view cache, Words environment = {}) const {
    const Daemon daemon(
        {"--no-toolkit-search", "--toolkit", dir.path(prefix), "--cache-dir", dir.path(cache)},
        std::move(environment));
    Request request = text_request(code);
    request.compiler = GetParam();
    return daemon.client().compile(request);
  }

  TempDir dir{"/var/tmp"};
};

TEST_P(MovableToolkit, GivesTheSameFileMacroInAnyFolderAndItsRealPathInTheLog) {
  dir.write("1/cuda/include/sub/where.h",
            "#warning careful\n"
            "__device__ const char* macro = __FILE__;\n"
            "__device__ const char* builtin() { return __builtin_FILE(); }\n"
            "constexpr int length = sizeof(__FILE__);\n");
  const std::string code = "#include <sub/where.h>\n" + sized("length") +
                           "__global__ void where(const char** x) { *x = builtin(); }\n";
  EXPECT_SAYS(compile(code, "1/cuda", "cache").log(), dir.path("1/cuda/include/sub/where.h"));
  fs::rename(dir.path("1"), dir.path("a longer name"));
  const Artifact hit = compile(code, "a longer name/cuda", "cache");
  EXPECT_EQ(hit.origin(), Origin::disk);
  EXPECT_TRUE(hit.code() == compile(code, "a longer name/cuda", "another cache").code());
  EXPECT_NE(hit.code().find("/@toolchain/1/sub/where.h"), std::string::npos);
}

TEST_P(MovableToolkit, HasEqualHeadersTakenForOneAsAFreshCompileDoes) {
  const std::string code = "constexpr int n = 1\n#include <a.h>\n#include <b.h>\n;" + sized("n");
  const std::string first = dir.write("1/cuda/include/a.h", "#pragma once\n+ 1\n");
  const std::string second = dir.write("1/cuda/include/b.h", "#pragma once\n+ 1\n");
  fs::last_write_time(second, fs::last_write_time(first) - std::chrono::hours(1));
  EXPECT_EQ(size_in(compile(code, "1/cuda", "cache")), 3);
  fs::rename(dir.path("1"), dir.path("2"));
  EXPECT_EQ(compile(code, "2/cuda", "cache").origin(), Origin::disk);
  fs::last_write_time(dir.path("2/cuda/include/b.h"),
                      fs::last_write_time(dir.path("2/cuda/include/a.h")));
  EXPECT_EQ(size_in(compile(code, "2/cuda", "cache")), GetParam() == std::string("nvcc") ? 2 : 3);
}

TEST_P(MovableToolkit, SharesNoEntryWithACopyIfTheSourceSpellsItsFolder) {
  const std::string header = dir.write("1/cuda/include/sub/a.h", "#pragma once\n+ 1\n");
  copy_to("2");
  const std::string code =
      concat("constexpr int n = 1\n#include <sub/a.h>\n#include <", header, ">\n;", sized("n"));
  EXPECT_EQ(size_in(compile(code, "1/cuda", "cache")), 2);
  EXPECT_EQ(size_in(compile(code, "2/cuda", "cache")), 3);
}

// The key would cover a copy's header, and not the one that the source names.
TEST_P(MovableToolkit, IsNotFoundAtAPathThatOnlyAMacroSpells) {
  const std::string header = dir.write("1/cuda/include/sub/n.h", "#define N 3\n");
  const std::string code = concat("#define H \"", header, "\"\n#include H\n", sized("N"));
  EXPECT_ERROR(compile(code, "1/cuda", "cache"), invalid_argument, header, "-I");
}

INSTANTIATE_TEST_SUITE_P(With, MovableToolkit, ::testing::Values("nvrtc", "nvcc"));

using ToolkitInCpath = MovableToolkit;

TEST_P(ToolkitInCpath, SharesNoEntryWithACopy) {
  const std::string header = dir.write("1/cuda/include/sub/a.h", "#pragma once\n+ 1\n");
  copy_to("2");
  fs::last_write_time(header, fs::last_write_time(header) - std::chrono::hours(1));
  const std::string code = concat("constexpr int n = 1\n#include <sub/a.h>\n#define H \"", header,
                                  "\"\n#include H\n;", sized("n"));
  const Words environment = {"CPATH=" + dir.path("1/cuda/include")};
  EXPECT_EQ(size_in(compile(code, "1/cuda", "cache", environment)), 2);
  const Artifact second = compile(code, "2/cuda", "cache", environment);
  EXPECT_EQ(second.origin(), Origin::compiled);
  EXPECT_TRUE(second.code() == compile(code, "2/cuda", "another cache", environment).code());
}

INSTANTIATE_TEST_SUITE_P(With, ToolkitInCpath, ::testing::Values("nvcc"));

}  // namespace
}  // namespace kiln::test
