// A toolkit, or Kiln's own headers, change under a daemon that is running.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

// The daemon finds device headers and toolkits beside itself, so a copy of the tree has toolchains
// that a test may change.
class CopiedTree : public ::testing::Test {
 protected:
  CopiedTree() {
    fs::copy(built("bin"), tree.path("bin"));
    fs::create_directory(tree.path("lib"));
    for (const char* part : {"lib/kiln", "share"})
      fs::copy(built(part), tree.path(part),
               fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }

  TempDir tree;
};

TEST_F(CopiedTree, AToolkitThatIsInstalledAfterTheErrorIsFoundWithoutARestart) {
  const std::string toolkit = tree.path("share/kiln/toolkits/12.9");
  fs::rename(toolkit, tree.path("aside"));
  const Daemon daemon({}, {}, tree.path("bin/kilnd"));
  const Request request = text_request(sized("1"), "sm_61");
  try {
    std::ignore = daemon.client().compile(request);
    GTEST_SKIP() << "This machine has a CUDA 12 of its own";
  } catch (const Error& error) {
    EXPECT_SAYS(error.what(), "sm_61", "install CUDA 12.9");
  }
  fs::rename(tree.path("aside"), toolkit);
  EXPECT_EQ(daemon.client().compile(request).toolchain(), "12.9");
}

TEST_F(CopiedTree, AToolchainHeaderThatChangesInsideASnapshotIsSeen) {
  const auto install = [&](const std::string& size) {
    tree.write("share/kiln/include/n.h",
               "#include <cuda/std/limits>\n#include <cuda/std/utility>\n#define N " + size + "\n");
  };
  install("3");
  const Daemon daemon({"--jobs=1"}, {}, tree.path("bin/kilnd"));
  EXPECT_EQ(size_in(daemon.client().compile(text_request("#include <n.h>\n" + sized("N")))), 3);
  EXPECT_EQ(size_in(daemon.client().compile(text_request("#include <n.h>\n" + sized("N + 1")))), 4);
  ASSERT_EQ(daemon.stats().warm_compiles, 1);
  install("5");
  EXPECT_EQ(size_in(daemon.client().compile(text_request("#include <n.h>\n" + sized("N + 10")))),
            15);
}

TEST_F(CopiedTree, AHitIsNotTakenOnceAToolchainHeaderIsEditedOrAdded) {
  tree.write("share/kiln/include/sub/n.h", "#define N 3\n");
  const Daemon daemon({}, {}, tree.path("bin/kilnd"));
  const Request request = text_request(
      "#include <sub/n.h>\n#if __has_include(<sub/new.h>)\n#include <sub/new.h>\n#endif\n" +
      sized("N"));
  EXPECT_EQ(size_in(daemon.client().compile(request)), 3);
  tree.write("share/kiln/include/sub/n.h", "#define N 5\n");
  EXPECT_EQ(size_in(daemon.client().compile(request)), 5);
  tree.write("share/kiln/include/sub/new.h", "#undef N\n#define N 7\n");
  EXPECT_EQ(size_in(daemon.client().compile(request)), 7);
}

TEST_F(CopiedTree, HeadersThatAreInstalledAfterTheErrorAreFoundWithoutARestart) {
  fs::create_directories(tree.path("wheels/nvidia"));
  fs::create_symlink(built("share/kiln/toolkits/12.9/nvidia/cuda_nvrtc"),
                     tree.path("wheels/nvidia/cuda_nvrtc"));
  const Daemon daemon({"--no-toolkit-search"}, {"KILN_TOOLKIT=" + tree.path("wheels")});
  const Request request = text_request("#include <late.h>\n" + sized("N"));
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "late.h");
  tree.write("wheels/nvidia/cuda_runtime/include/late.h", "#define N 3\n");
  EXPECT_EQ(size_in(daemon.client().compile(request)), 3);
}

TEST_F(CopiedTree, AToolchainThatChangesUnderTheDaemonGetsANewIdentity) {
  tree.write("share/kiln/include/n.h", "#define N 3\n");
  Daemon daemon({}, {}, tree.path("bin/kilnd"));
  const Request first = text_request("#include <n.h>\n" + sized("N"));
  const Request second = text_request("#include <n.h>\n" + sized("N + 10"));
  const std::string old_key = daemon.client().compile(first).key();

  tree.write("share/kiln/include/n.h", "#define N 5\n");
  EXPECT_EQ(size_in(daemon.client().compile(second)), 15);
  EXPECT_EQ(size_in(daemon.client().compile(first)), 5);

  tree.write("share/kiln/include/n.h", "#define N 3\n");
  daemon.restart();
  EXPECT_EQ(daemon.client().compile(first).key(), old_key);
  EXPECT_EQ(size_in(daemon.client().compile(second)), 13);
}

// Toolkits in "1/cuda" and "2/cuda", whose <n.h> defines N as that number.
class TwoToolkits : public ::testing::Test {
 protected:
  TwoToolkits() {
    const server::Toolkit toolkit = first_toolkit();
    for (const char* number : {"1", "2"}) {
      for (const std::string& file : {toolkit.nvrtc, toolkit.builtins})
        dir.link(concat(number, "/cuda/lib/", file_name_of(file)), file);
      dir.write(concat(number, "/cuda/include/n.h"), concat("#define N ", number, '\n'));
    }
  }

  void serve_from(std::string_view prefix) {
    daemon.emplace(Words{"--no-toolkit-search", "--toolkit", dir.path(prefix)});
    ASSERT_EQ(n(), 1);
    ASSERT_EQ(compile().origin(), Origin::memory);
  }

  // In one step, as `ln -sfn` and update-alternatives do it.
  void point(std::string_view link, const std::string& target) const {
    dir.link("new", target);
    fs::rename(dir.path("new"), dir.path(link));
  }

  [[nodiscard]] Artifact compile() const {
    return daemon->client().compile(text_request("#include <n.h>\n" + sized("N")));
  }
  [[nodiscard]] unsigned n() const { return size_in(compile()); }

  TempDir dir;
  std::optional<Daemon> daemon;
};

TEST_F(TwoToolkits, EachLinkOfAChainCanBePointedElsewhere) {
  dir.link("local/cuda", "../alternatives/cuda");
  dir.link("alternatives/cuda", dir.path("current/cuda"));
  dir.link("current", "1");
  serve_from("local/cuda");
  point("current", "2");
  EXPECT_EQ(n(), 2);
  point("alternatives/cuda", "../1/cuda");
  EXPECT_EQ(n(), 1);
  point("local/cuda", "../2/cuda");
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, ALinkToTheFolderOfHeadersCanBePointedElsewhere) {
  dir.link("view/lib", "../1/cuda/lib");
  dir.link("view/include", "../1/cuda/include");
  serve_from("view");
  point("view/include", "../2/cuda/include");
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, ALinkOnTheWayToOneHeaderCanBePointedElsewhere) {
  dir.link("view/lib", "../1/cuda/lib");
  dir.link("view/include/n.h", "../../current/cuda/include/n.h");
  dir.link("view/include/loop.h", "loop.h");
  dir.link("current", "1");
  serve_from("view");
  point("current", "2");
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, AFolderAboveCanBeReplaced) {
  serve_from("1/cuda");
  fs::rename(dir.path("1"), dir.path("old"));
  fs::rename(dir.path("2"), dir.path("1"));
  EXPECT_EQ(n(), 2);
}

// conda and uv install a file as a hard link to the one in their cache.
TEST_F(TwoToolkits, AHeaderCanBeEditedThroughAHardLink) {
  fs::create_hard_link(dir.path("1/cuda/include/n.h"), dir.path("cached.h"));
  serve_from("1/cuda");
  dir.write("cached.h", "#define N 3\n");
  EXPECT_EQ(n(), 3);
}

TEST_F(TwoToolkits, OneCanBeMountedOverTheOther) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "Namespaces need root.";
  const std::string kilnd = dir.write(
      "kilnd", concat("#!/bin/sh\nexec unshare --mount '", built("bin/kilnd"), "' \"$@\"\n"));
  fs::permissions(kilnd, fs::perms::owner_all);
  daemon.emplace(Words{"--no-toolkit-search", "--toolkit", dir.path("1/cuda")}, Words(), kilnd);
  const Words beside_it{"nsenter", "--mount", concat("--target=", daemon->program().pid())};
  ASSERT_EQ(n(), 1);
  ASSERT_EQ(run(beside_it + Words{"mount", "--bind", dir.path("2"), dir.path("1")}).status, 0);
  EXPECT_EQ(n(), 2);
  ASSERT_EQ(run(beside_it + Words{"umount", "--lazy", dir.path("1")}).status, 0);
  EXPECT_EQ(n(), 1);
}

}  // namespace
}  // namespace kiln::test
