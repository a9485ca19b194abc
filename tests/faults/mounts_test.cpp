// A mount changes what is at a path, and leaves every timestamp as it was.

#include <gtest/gtest.h>
#include <sched.h>

#include <filesystem>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

// Any file system can be an image, such as an ext4 that mke2fs has filled.
TEST(StampWithNoMountId, VouchesForNothingOnAnOrdinaryDisk) {
  FileStamp stamp{.changed_ns = 1'000'000'000, .mount = FileStamp::unknown_mount};
  EXPECT_FALSE(stamp.vouches_for("/var/tmp"));
  ++stamp.mount;
  EXPECT_TRUE(stamp.vouches_for("/var/tmp"));
}

// The parameters, where a test has them, are the file system and the kernel.
class OwnMounts : public ::testing::TestWithParam<std::tuple<const char*, const char*>> {
 protected:
  void SetUp() override {
    if (::unshare(CLONE_NEWNS) != 0 || run({"mount", "--make-rprivate", "/"}).status != 0)
      GTEST_SKIP() << "Mounting needs root.";
    std::filesystem::create_directory(mounted);
  }
  void TearDown() override { run({"umount", "--lazy", mounted}); }

  void add_toolkit(std::string_view folder, unsigned n) const {
    link_nvrtc(dir, folder);
    dir.write(concat(folder, "/include/n.h"), concat("#define N ", n, '\n'));
  }

  TempDir dir{"/var/tmp"};
  const std::string mounted = dir.path("mounted");
  const std::string code = "#include <n.h>\n" + sized("N");
};

TEST_F(OwnMounts, AToolkitThatCanNoLongerBeLoadedGivesWayToTheNext) {
  add_toolkit("mounted", 1);
  add_toolkit("next", 2);
  const std::string builtins = first_toolkit().builtins;
  const std::string copy = concat("mounted/lib/", file_name_of(builtins));
  std::filesystem::remove(dir.path(copy));
  dir.write(copy, read_text(builtins));
  Daemon daemon({"--no-toolkit-search", "--toolkit", mounted, "--toolkit", dir.path("next")});
  ASSERT_EQ(size_in(daemon.client().compile(text_request(code))), 1);

  daemon.stop();
  ASSERT_EQ(run({"mount", "--bind", "-o", "noexec", mounted, mounted}).status, 0);
  daemon.restart();
  EXPECT_EQ(size_in(daemon.client().compile(text_request(code + "// A miss.\n"))), 2);
}

// Two images whose files have the same inodes, sizes and times, and differ in the value of N.
class Images : public OwnMounts {
 protected:
  void SetUp() override {
    OwnMounts::SetUp();
    if (IsSkipped()) return;
    add_toolkit("tree", 0);
    dir.write("tree/k.cu", "#include \"include/n.h\"\n" + sized("N"));
    // So many headers get a receipt.
    for (int i = 0; i < 10; ++i) many += concat("#include <", i, ".h>\n");
    for (int i = 0; i < 10; ++i) dir.write(concat("tree/include/", i, ".h"), "");
    const bool is_squashfs = std::get<0>(GetParam()) == std::string_view("squashfs");
    for (const unsigned n : {1U, 2U}) {
      run({"touch", "--date=@1000.5",
           dir.write("tree/include/n.h", concat("#define N ", n, '\n'))});
      const std::string tree = dir.path("tree");
      ASSERT_EQ(run(is_squashfs ? Words{"mksquashfs", tree, image(n), "-all-time", "1000"}
                                : Words{"mkfs.erofs", image(n), tree})
                    .status,
                0);
    }
    if (!mount(1)) GTEST_SKIP() << "This kernel cannot mount such an image.";
  }

  [[nodiscard]] std::string image(unsigned n) const { return dir.path(concat(n, ".img")); }

  [[nodiscard]] bool mount(unsigned n) const {
    run({"umount", mounted});
    return run({"mount", "-o", "loop,ro", image(n), mounted}).status == 0;
  }

  std::string many;
  const Words system = {"LD_PRELOAD=" + built("tests/faults/libother_systems.so"),
                        concat("OTHER_SYSTEM=", std::get<1>(GetParam())), "KILN_TOOLKIT="};
};

INSTANTIATE_TEST_SUITE_P(Of, Images,
                         ::testing::Combine(::testing::Values("squashfs", "erofs"),
                                            ::testing::Values("this", "linux-6.7")),
                         [](const auto& each) {
                           return concat(std::get<0>(each.param),
                                         each.index % 2 == 0 ? "" : "WithNoMountIds");
                         });

TEST_P(Images, ANewDaemonTellsOneToolkitFromTheOther) {
  Daemon daemon({"--no-toolkit-search", "--toolkit", mounted}, system);
  ASSERT_EQ(size_in(daemon.client().compile(text_request(code))), 1);
  daemon.stop();
  ASSERT_TRUE(mount(2));
  daemon.restart();
  EXPECT_EQ(size_in(daemon.client().compile(text_request(code))), 2);
}

TEST_P(Images, OldAndNewProcessesTellOneHeaderFromTheOther) {
  const Daemon daemon({"--library", mounted}, Words(system.begin(), system.end() - 1));
  const std::string file = dir.write("k.cu", many + code);
  const auto from_a_new_process = [&] {
    const Words command = {
        "compile",        file, "-I", mounted + "/include", "--target=compute_80", "-o",
        dir.path("k.ptx")};
    EXPECT_EQ(run(daemon.command(command), system).status, 0);
    return read_text(dir.path("k.ptx"));
  };
  const Request in_library{.source = Source::library("k"), .target = "sm_90a"};
  ASSERT_TRUE(eventually([&] { return stamp_of(file)->is_settled(); }));
  ASSERT_EQ(size_in(daemon.client().compile(in_library)), 1);
  const std::string first = from_a_new_process();

  ASSERT_TRUE(mount(2));
  EXPECT_EQ(size_in(daemon.client().compile(in_library)), 2);
  EXPECT_NE(from_a_new_process(), first);
}

}  // namespace
}  // namespace kiln::test
