#include <gtest/gtest.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include <filesystem>
#include <future>

#include "base/text.hpp"
#include "server/daemon/toolchain/header_tree.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::server {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;
using Links = std::map<std::string, std::string>;

struct HeaderWalks : testing::Test {
  HeaderTree walk() { return HeaderTree::walk(dir.path("include"), watch); }

  test::TempDir dir;
  FolderWatch watch;
};

TEST_F(HeaderWalks, FindEachNameOfEachFileInOrder) {
  for (const char* name : {"z.h", "sub/b.h", ".hidden", "sub/a.h", "a b.h", "../other/far.h"})
    dir.write(concat("include/", name), name);
  dir.link("include/alias", "sub");
  dir.link("include/sub/top", "..");
  dir.link("include/far.h", "../other/far.h");
  dir.link("include/dangling.h", "absent.h");
  ASSERT_EQ(::mkfifo(dir.path("include/fifo").c_str(), 0600), 0);

  const HeaderTree tree = walk();
  const std::string root = dir.path("include");
  Names names;
  for (const auto& [path, stamp] : tree.files) {
    names.push_back(path.substr(root.size() + 1));
    EXPECT_EQ(stamp, stamp_of(path)) << path;
  }
  EXPECT_EQ(names, (Names{".hidden", "a b.h", "alias/a.h", "alias/b.h", "far.h", "sub/a.h",
                          "sub/b.h", "z.h"}));
  Links links = {{root + "/alias/top", root}, {root + "/sub/top", root}};
  EXPECT_EQ(tree.loops, links);
  links[root + "/alias"] = root + "/sub";
  EXPECT_EQ(tree.folder_links, links);
  EXPECT_EQ(tree.outside, Names{dir.path("other/far.h")});
  EXPECT_EQ(tree.folders.at(root + "/dangling.h"), FileStamp());
}

TEST_F(HeaderWalks, RefuseFoldersThatAllLinkToEachOther) {
  for (int from = 0; from < 12; ++from) {
    for (int to = 0; to < 12; ++to) dir.link(concat("include/", from, '/', to), concat("../", to));
  }
  EXPECT_ERROR(walk(), limit_exceeded, dir.path("include"), "2000", "Remove the links");
}

TEST_F(HeaderWalks, NameWhatTheyCannotRead) {
  dir.write("include/closed/n.h", "");
  for (const char* folder : {".", "include"}) fs::permissions(dir.path(folder), fs::perms::all);
  const auto walk_without_privileges = [&] {
    constexpr uid_t nobody = 65534;
    ::setfsuid(nobody);  // For this thread alone, and only if it is root's.
    return walk();
  };
  const auto expect_named = [&](mode_t mode, const std::string& name) {
    ASSERT_EQ(::chmod(dir.path("include/closed").c_str(), mode), 0);
    EXPECT_ERROR(std::async(std::launch::async, walk_without_privileges).get(), internal,
                 concat("Cannot read ", dir.path(name), ": Permission denied"));
  };
  expect_named(0111, "include/closed");
  expect_named(0444, "include/closed/n.h");
  fs::permissions(dir.path("include/closed"), fs::perms::owner_all);
}

}  // namespace
}  // namespace kiln::server
