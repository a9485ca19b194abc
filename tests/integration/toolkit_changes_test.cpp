// A toolkit, or Kiln's own headers, change under a daemon that is running.

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/integration/two_toolkits.hpp"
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

TEST_F(TwoToolkits, EachLinkOfAChainCanBePointedElsewhere) {
  dir.link("local/cuda", "../alternatives/cuda");
  dir.link("alternatives/cuda", dir.path("current/cuda"));
  dir.link("current", "1");
  serve_from("local/cuda");
  dir.link("current", "2");
  EXPECT_EQ(n(), 2);
  dir.link("alternatives/cuda", "../1/cuda");
  EXPECT_EQ(n(), 1);
  dir.link("local/cuda", "../2/cuda");
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, ALinkThatAnEnvironmentVariableNamesCanBePointedElsewhere) {
  dir.link("current", "1/cuda");
  daemon.emplace(Words{"--no-toolkit-search"}, Words{"KILN_TOOLKIT=" + dir.path("current")});
  ASSERT_EQ(n(), 1);
  dir.link("current", "2/cuda");
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, ALinkToTheFolderOfHeadersCanBePointedElsewhere) {
  dir.link("view/lib", "../1/cuda/lib");
  dir.link("view/include", "../1/cuda/include");
  serve_from("view");
  dir.link("view/include", "../2/cuda/include");
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, ALinkOnTheWayToOneHeaderCanBePointedElsewhere) {
  dir.link("view/lib", "../1/cuda/lib");
  dir.link("view/include/n.h", "../../current/cuda/include/n.h");
  dir.link("view/include/loop.h", "loop.h");
  dir.link("current", "1");
  serve_from("view");
  dir.link("current", "2");
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, AFolderAboveCanBeReplaced) {
  serve_from("1/cuda");
  fs::rename(dir.path("1"), dir.path("old"));
  fs::rename(dir.path("2"), dir.path("1"));
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, WhatWasMissingIsSeenWhenItComes) {
  dir.link("view/lib", "../1/cuda/lib");
  dir.link("view/include/n.h", "../../store/deep/n.h");
  dir.write("store/deep/n.h", "#define N 1\n");
  dir.link("cuda", "view");
  serve_from("cuda");
  const std::string builtins(file_name_of(first_toolkit().builtins));
  const std::map<std::string, unsigned> without = {{"cuda", 2},
                                                   {"view", 2},
                                                   {"view/lib", 2},
                                                   {"1", 2},
                                                   {"1/cuda/lib/" + builtins, 2},
                                                   {"view/include", 9},
                                                   {"store", 9},
                                                   {"store/deep/n.h", 9}};
  for (const auto& [part, meanwhile] : without) {
    fs::rename(dir.path(part), dir.path("aside"));
    EXPECT_EQ(n(), meanwhile) << part;
    fs::rename(dir.path("aside"), dir.path(part));
    EXPECT_EQ(n(), 1) << part;
  }
}

TEST_F(TwoToolkits, OneThatCouldNotBeReadServesAgainOnceItCan) {
  serve_from("1/cuda");
  // Not even root can read this file's first byte.
  dir.link("1/cuda/include/unreadable.h", "/proc/self/mem");
  EXPECT_EQ(n(), 2);
  dir.link("2/cuda/include/unreadable.h", "/proc/self/mem");
  EXPECT_ERROR(compile(), unsupported_target, "1/cuda/include/unreadable.h");
  fs::remove(dir.path("1/cuda/include/unreadable.h"));
  EXPECT_EQ(n(), 1);
}

TEST_F(TwoToolkits, OneThatTwoPrefixesLeadToHasItsProblemToldOnce) {
  for (const char* part : {"lib", "include"})
    dir.link(concat("view/", part), dir.path(concat("1/cuda/", part)));
  dir.link("1/cuda/include/unreadable.h", "/proc/self/mem");
  daemon.emplace(
      Words{"--no-toolkit-search", "--toolkit", dir.path("1/cuda"), "--toolkit", dir.path("view")});
  const std::string report =
      daemon->kiln({"compile", dir.write("k.cu", sized("1")), "--target=sm_90"}).err;
  EXPECT_SAYS(report, "unreadable.h");
  EXPECT_EQ(report.find("unreadable.h"), report.rfind("unreadable.h")) << report;
}

TEST_F(TwoToolkits, ALibraryCanBeEditedWhereItsLinkLeads) {
  const std::string builtins = first_toolkit().builtins;
  const std::string copy = dir.write(concat("store/", file_name_of(builtins)), read_text(builtins));
  dir.link(concat("1/cuda/lib/", file_name_of(builtins)), copy);
  serve_from("1/cuda");
  const std::string key = compile().key();
  std::ofstream(copy, std::ios::app) << "An appendix.";
  EXPECT_NE(compile().key(), key);
}

TEST_F(TwoToolkits, ANewDaemonLoadsALibraryOnlyIfThatHasChanged) {
  const std::string nvrtc = first_toolkit().nvrtc;
  const std::string name = concat("1/cuda/lib/", file_name_of(nvrtc));
  dir.link(name, dir.write("store/libnvrtc.so", read_text(nvrtc)));
  serve_from("1/cuda");
  const auto kept_answers = [&] {
    std::vector<std::optional<FileStamp>> stamps;
    for (const auto& memo : fs::directory_iterator(daemon->cache_dir() + "/toolchains")) {
      if (memo.path().native().ends_with("-compiler")) stamps.push_back(stamp_of(memo.path()));
    }
    return stamps;
  };
  const auto before = kept_answers();
  ASSERT_FALSE(before.empty());
  daemon->restart();
  EXPECT_EQ(compile().origin(), Origin::disk);
  EXPECT_EQ(kept_answers(), before);

  daemon->stop();
  dir.write("store/libnvrtc.so", "This is no library.");
  daemon->restart();
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, ALinkOrAFifoInPlaceOfAMemoIsReplaced) {
  serve_from("1/cuda");
  for (const bool is_link : {true, false}) {
    daemon->stop();
    const std::vector<fs::path> memos(fs::directory_iterator(daemon->cache_dir() + "/toolchains"),
                                      {});
    for (const fs::path& memo : memos) {
      fs::remove(memo);
      ASSERT_EQ(is_link ? ::symlink(dir.path("target").c_str(), memo.c_str())
                        : ::mkfifo(memo.c_str(), 0600),
                0);
    }
    daemon->restart();
    EXPECT_EQ(compile().origin(), Origin::disk);
  }
  EXPECT_FALSE(fs::exists(dir.path("target")));
}

TEST_F(TwoToolkits, AHeaderCanBeReachedThroughLoopsOfLinks) {
  for (const char* link : {"1/cuda/include/a", "1/cuda/include/b"}) dir.link(link, ".");
  serve_from("1/cuda");
  EXPECT_EQ(size_in(daemon->client().compile(text_request("#include <b/n.h>\n" + sized("N")))), 1);
  const Request deep = text_request("#include <b/a/a/b/n.h>\n" + sized("N"));
  EXPECT_EQ(size_in(daemon->client().compile(deep)), 1);
  fs::remove(dir.path("1/cuda/include/a"));
  EXPECT_ERROR(daemon->client().compile(deep), compile_failed, "b/a/a/b/n.h");
}

// conda and uv install a file as a hard link to the one in their cache.
TEST_F(TwoToolkits, AHeaderCanBeEditedThroughAHardLink) {
  fs::create_hard_link(dir.path("1/cuda/include/n.h"), dir.path("cached.h"));
  serve_from("1/cuda");
  dir.write("cached.h", "#define N 3\n");
  EXPECT_EQ(n(), 3);
}

TEST_F(TwoToolkits, TheHardLinkCanBeNewerThanTheDaemon) {
  serve_from("1/cuda");
  for (const unsigned value : {3U, 4U}) {  // The second header is newer than the daemon too.
    const std::string link = concat("copy", value, ".h");
    fs::create_hard_link(dir.path("1/cuda/include/n.h"), dir.path(link));
    dir.write(link, concat("#define N ", value, '\n'));
    EXPECT_EQ(n(), value);
    fs::rename(dir.write("next.h", "#define N 1\n"), dir.path("1/cuda/include/n.h"));
    EXPECT_EQ(n(), 1);
  }
}

// Before Linux 5.11, all of a user's programs share 8,192 watches.
TEST_F(TwoToolkits, HeadersTakeAQuarterOfTheWatchesAtMost) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "Namespaces need root.";
  constexpr int headers = 1000;
  for (int i = 0; i < headers; ++i) dir.write(concat("1/cuda/include/", i, ".h"), "");
  const auto watches_under = [&](int limit) {
    daemon.emplace(Words{"--no-toolkit-search", "--toolkit", dir.path("1/cuda")}, Words(),
                   kilnd_after("--mount", concat("mount --bind ", dir.write("limit", concat(limit)),
                                                 " /proc/sys/fs/inotify/max_user_watches")));
    dir.write("1/cuda/include/n.h", concat("#define N ", limit / headers, '\n'));
    EXPECT_EQ(n(), limit / headers);
    const std::string count =
        concat("cat /proc/", daemon->program().pid(), "/fdinfo/* | grep -c ^inotify");
    return std::stoi(run({"sh", "-c", count}).out);
  };
  EXPECT_LT(watches_under(4 * headers), headers);
  EXPECT_GT(watches_under(8 * headers), headers);
}

TEST_F(TwoToolkits, AFolderOrAHeaderCanBeMounted) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "Namespaces need root.";
  daemon.emplace(Words{"--no-toolkit-search", "--toolkit", dir.path("1/cuda")}, Words(),
                 kilnd_after("--mount", "true"));
  ASSERT_EQ(n(), 1);
  ASSERT_EQ(beside_it({"mount", "--bind", dir.path("2"), dir.path("1")}), 0);
  EXPECT_EQ(n(), 2);
  ASSERT_EQ(beside_it({"umount", "--lazy", dir.path("1")}), 0);
  EXPECT_EQ(n(), 1);
  const std::string header = dir.write("mounted.h", "#define N 3\n");
  ASSERT_EQ(beside_it({"mount", "--bind", header, dir.path("1/cuda/include/n.h")}), 0);
  EXPECT_EQ(n(), 3);
  dir.write("mounted.h", "#define N 4\n");
  EXPECT_EQ(n(), 4);
}

TEST_F(TwoToolkits, TheWayToALinkedHeaderIsWatchedThroughANewMount) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "Namespaces need root.";
  dir.link("view/lib", "../1/cuda/lib");
  dir.link("view/include/n.h", "../../below/current/cuda/include/n.h");
  for (const char* link : {"below/current", "above/current"}) dir.link(link, dir.path("1"));
  daemon.emplace(Words{"--no-toolkit-search", "--toolkit", dir.path("view")}, Words(),
                 kilnd_after("--mount", "true"));
  ASSERT_EQ(n(), 1);
  ASSERT_EQ(beside_it({"mount", "--bind", dir.path("above"), dir.path("below")}), 0);
  EXPECT_EQ(compile().origin(), Origin::memory);
  dir.link("above/current", dir.path("2"));
  EXPECT_EQ(n(), 2);
}

TEST_F(TwoToolkits, AnEditIsSeenWhenInotifyIsAtALimit) {
  if (run({"unshare", "--map-root-user", "true"}).status != 0 || ::geteuid() != 0)
    GTEST_SKIP() << "Namespaces need root.";
  for (const char* limit : {"instances", "watches"}) {
    dir.write("1/cuda/include/n.h", "#define N 1\n");
    daemon.emplace(
        Words{"--no-toolkit-search", "--toolkit", dir.path("1/cuda")}, Words(),
        kilnd_after("--map-root-user", concat("echo 0 > /proc/sys/user/max_inotify_", limit)));
    ASSERT_EQ(n(), 1);
    EXPECT_EQ(compile().origin(), Origin::memory);
    dir.write("1/cuda/include/n.h", "#define N 3\n");
    EXPECT_EQ(n(), 3) << limit;
    EXPECT_TRUE(daemon->wait_for_log("fs.inotify.max_user_watches"));
  }
}

}  // namespace
}  // namespace kiln::test
