// nvcc, or what it is set up with, changes under a daemon or between two daemons on one cache.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/nvcc.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

// Equal copies of nvcc in "1" and "2". Each searches a folder "own", whose <n.h> defines N as that
// number, and looks in "tools" for its programs first. The daemon has the one at "current".
class TwoNvccs : public ::testing::Test {
 protected:
  TwoNvccs() {
    const std::string nvcc = absolute_path(first_nvcc());
    std::string profile = read_text(nvcc + ".profile");
    replace_all(profile, "$(_HERE_)", folder_of(nvcc));
    profile +=
        "\nSYSTEM_INCLUDES += \"-isystem\" \"$(_HERE_)/../own\" $(_SPACE_)\n"
        "PATH += $(_HERE_)/../tools:\n";
    for (const std::string copy : {"1", "2"}) {
      dir.write(copy + "/bin/nvcc.profile", profile);
      fs::copy_file(nvcc, dir.path(copy + "/bin/nvcc"));
      dir.write(copy + "/own/n.h", "#define N " + copy + '\n');
    }
    link_nvrtc(dir, "nvrtc");
    dir.link("current", "1");
  }

  void start(Words environment = {}) {
    daemon.reset();
    daemon.emplace(Words{"--no-toolkit-search", "--toolkit", dir.path("nvrtc"), "--toolkit",
                         dir.path("current"), "--cache-dir", dir.path("cache")},
                   std::move(environment));
  }

  [[nodiscard]] unsigned n() const {
    return size_in(daemon->client().compile(nvcc_request("#include <n.h>\n" + sized("N"))));
  }

  TempDir dir{"/var/tmp"};
  std::optional<Daemon> daemon;
};

TEST_F(TwoNvccs, AnEqualOneWithOtherHeadersIsAnotherCompiler) {
  start();
  EXPECT_EQ(n(), 1);
  dir.link("current", "2");
  EXPECT_EQ(n(), 2);
  daemon->stop();
  dir.link("current", "1");
  daemon->start();
  EXPECT_EQ(n(), 1);
}

TEST_F(TwoNvccs, CpathComesBeforeItsFoldersAndCplusIncludePathAfterThem) {
  dir.write("more/n.h", "#define N 3\n");
  start({"CPLUS_INCLUDE_PATH=" + dir.path("more")});
  EXPECT_EQ(n(), 1);
  start({"CPATH=" + dir.path("more")});
  EXPECT_EQ(n(), 3);
}

TEST_F(TwoNvccs, ANewPtxasThatComesFirstIsRun) {
  start();
  EXPECT_EQ(n(), 1);
  fs::create_directory(dir.path("1/tools"));
  fs::copy_file("/bin/false", dir.path("1/tools/ptxas"));
  EXPECT_ERROR(n(), compile_failed, "source.cu");
}

// pixi and conda put an environment in the project's folder.
TEST(HostCompiler, CanLieBelowASourceWithDebugInformation) {
  const TempDir dir{"/var/tmp"};
  const std::string real =
      absolute_path(split(run({"sh", "-c", "command -v g++"}).out, '\n').at(0));
  for (const char* part : {"/include", "/lib", "/libexec"})
    dir.link(concat("env", part), concat(folder_of(folder_of(real)), part));
  fs::create_directory(dir.path("env/bin"));
  fs::copy_file(real, dir.path("env/bin/g++"));
  const Daemon daemon({}, {"NVCC_CCBIN=" + dir.path("env/bin/g++")});
  Request request = with_nvcc(file_request(dir.write("k.cu", sized("3"))));
  request.flags = {"-lineinfo"};
  EXPECT_EQ(size_in(daemon.client().compile(request)), 3);
  EXPECT_EQ(daemon.stats().compiles, 1);
}

TEST(BuiltInFolderOfTheHostCompiler, CanBeALinkThatComesOrIsPointedElsewhere) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "Namespaces need root.";
  const Words multiarch = split(run({"g++", "-print-multiarch"}).out, '\n');
  if (multiarch.empty()) GTEST_SKIP() << "This g++ is not Debian's.";
  const TempDir dir{"/var/tmp"};
  fs::create_directory(dir.path("include"));
  const Daemon daemon(
      {}, {},
      dir.script("kilnd", concat("exec unshare --mount sh -c 'mount --bind ", dir.path("include"),
                                 " /usr/local/include && exec \"$@\"' sh '", built("bin/kilnd"),
                                 "' \"$@\"")));
  const Request request = nvcc_request("#include <n.h>\n" + sized("N"));
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "n.h");
  for (const unsigned n : {1U, 2U}) {
    dir.write(concat(n, "/n.h"), concat("#define N ", n, '\n'));
    dir.link("include/" + multiarch[0], dir.path(concat(n)));
    EXPECT_EQ(size_in(daemon.client().compile(request)), n);
  }
}

}  // namespace
}  // namespace kiln::test
