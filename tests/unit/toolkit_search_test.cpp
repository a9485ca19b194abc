#include <gtest/gtest.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "base/text.hpp"
#include "server/daemon/toolchain/toolkit_search.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::server {
namespace {

using Names = std::vector<std::string>;

struct ToolkitSearch : testing::Test {
  void add_libraries(const std::string& folder, int major, int minor) const {
    dir.write(concat(folder, "/libnvrtc.so.", major), "");
    dir.write(concat(folder, "/libnvrtc-builtins.so.", major, ".", minor), "");
  }
  void add_headers(const std::string& runtime, const std::string& cccl) const {
    dir.write(runtime + "/cuda_fp16.h", "");
    dir.write(cccl + "/cuda/std/cstdint", "");
  }

  // A line for each toolkit: its version, NVRTC and include folders.
  [[nodiscard]] Names found(Names prefixes) const {
    for (std::string& prefix : prefixes) prefix = dir.path(prefix);
    Names lines;
    for (const Toolkit& toolkit : find_toolkits(prefixes)) {
      std::string line = concat(toolkit.version, " ", toolkit.nvrtc.substr(dir.path().size() + 1));
      for (const std::string& folder : toolkit.include_dirs)
        line += " " + folder.substr(dir.path().size() + 1);
      lines.push_back(line + (toolkit.has_headers ? "" : " headerless"));
    }
    return lines;
  }

  test::TempDir dir;
};

TEST_F(ToolkitSearch, FindsAnInstalledToolkitThroughItsLinks) {
  dir.write("c[1]/lib64/libnvrtc.so.13.0.88", "");
  dir.write("c[1]/lib64/libnvrtc-builtins.so.13.0.88", "");
  dir.link("c[1]/lib64/libnvrtc.so.13", "libnvrtc.so.13.0.88");
  dir.link("c[1]/lib64/libnvrtc-builtins.so.13.0", "libnvrtc-builtins.so.13.0.88");
  add_headers("c[1]/include", "c[1]/include/cccl");
  EXPECT_EQ(found({"c[1]", "absent"}),
            Names{"13000 c[1]/lib64/libnvrtc.so.13.0.88 c[1]/include c[1]/include/cccl"});
}

TEST_F(ToolkitSearch, TakesOnlyCudasOwnHeadersFromACondaOrSystemPrefix) {
#ifdef __aarch64__
  const std::string own = "conda/targets/sbsa-linux";
#else
  const std::string own = "conda/targets/x86_64-linux";
#endif
  add_libraries(own + "/lib", 12, 9);
  add_libraries("conda/lib", 12, 9);
  add_headers(own + "/include", own + "/include");
  dir.write("conda/include/zlib.h", "");
  EXPECT_EQ(found({"conda"}),
            Names{concat("12090 ", own, "/lib/libnvrtc.so.12 ", own, "/include")});

  add_libraries("usr/lib", 12, 4);
  add_headers("usr/include", "usr/include");
  dir.write("usr/include/stdio.h", "");
  EXPECT_EQ(found({"usr"}), Names{"12040 usr/lib/libnvrtc.so.12 headerless"});
}

TEST_F(ToolkitSearch, KeepsTheWheelsOfCuda12And13Apart) {
  for (const auto& [prefix, wheels] : std::vector<std::pair<std::string, std::string>>{
           {"target", "target/nvidia/"},
           {"own/nvidia", "own/nvidia/"},
           {"venv", "venv/lib/python3.12/site-packages/nvidia/"}}) {
    add_libraries(wheels + "cuda_nvrtc/lib", 12, 9);
    add_headers(wheels + "cuda_runtime/include", wheels + "cuda_cccl/include");
    add_libraries(wheels + "cu13/lib", 13, 0);
    add_headers(wheels + "cu13/include", wheels + "cu13/include/cccl");
    EXPECT_EQ(found({prefix}),
              (Names{concat("13000 ", wheels, "cu13/lib/libnvrtc.so.13 ", wheels, "cu13/include ",
                            wheels, "cu13/include/cccl"),
                     concat("12090 ", wheels, "cuda_nvrtc/lib/libnvrtc.so.12 ", wheels,
                            "cuda_runtime/include ", wheels, "cuda_cccl/include")}));
  }
}

TEST_F(ToolkitSearch, PrefersHeadersThenTheNewestThenTheEarlierPrefix) {
  for (const auto& [prefix, minor] :
       std::vector<std::pair<std::string, int>>{{"a", 9}, {"b", 10}, {"c", 9}}) {
    add_libraries(prefix + "/lib", 12, minor);
    add_headers(prefix + "/include", prefix + "/include");
  }
  add_libraries("bare/lib", 13, 0);
  dir.write("half/lib/libnvrtc-builtins.so.13.1", "");
  EXPECT_EQ(found({"half", "bare", "c", "b", "a"}),
            (Names{"12100 b/lib/libnvrtc.so.12 b/include", "12090 c/lib/libnvrtc.so.12 c/include",
                   "13000 bare/lib/libnvrtc.so.13 headerless"}));
}

TEST_F(ToolkitSearch, FindsTheLinkerBesideAWheelThatIsALink) {
  add_libraries("store/nvrtc/lib", 12, 9);
  dir.link("nvidia/cuda_nvrtc", "../store/nvrtc");
  const std::string linker = dir.write("nvidia/nvjitlink/lib/libnvJitLink.so.12", "");
  EXPECT_EQ(toolkits_under(dir.path()).at(0).linker, linker);
}

// Whatever is moved away, comes back or becomes a link, the watch tells of a new result.
TEST_F(ToolkitSearch, WatchesAllThatItsResultDependsOn) {
  namespace fs = std::filesystem;
  const std::string wheels = "venv/lib/python3.12/site-packages/nvidia/";
  add_libraries(wheels + "cuda_nvrtc/lib", 12, 9);
  add_headers(wheels + "cuda_runtime/include", wheels + "cuda_cccl/include");
  dir.write(wheels + "nvjitlink/lib/libnvJitLink.so.12", "");
  dir.write(wheels + "cuda_runtime/lib/libcudadevrt.a", "");
  add_libraries(wheels + "cu13/lib", 13, 0);
  add_headers(wheels + "cu13/include", wheels + "cu13/include/cccl");
  for (const std::string target : {"x86_64-linux", "sbsa-linux"}) {
    const std::string own = "cuda-13.1/targets/" + target;
    add_libraries(own + "/lib", 13, 1);
    add_headers(own + "/include", own + "/include/cccl");
  }
  add_libraries("usr/lib/x86_64-linux-gnu", 12, 4);
  dir.write("usr/include/stdio.h", "");
  dir.link("cuda", "cuda-13.1");
  const Names prefixes = {dir.path("cuda"), dir.path("cuda-13.1"), dir.path("venv"),
                          dir.path("usr")};
  const std::vector<fs::path> parts(fs::recursive_directory_iterator(dir.path()), {});

  FolderWatch watch;
  int new_results = 0;
  std::vector<Toolkit> known = find_toolkits(prefixes, {}, &watch);
  const auto check = [&](const fs::path& part) {
    const bool is_new = find_toolkits(prefixes) != known;
    const bool has_news = watch.take_news();
    new_results += is_new ? 1 : 0;
    EXPECT_TRUE(has_news || !is_new) << part;
    if (!has_news) return;
    watch.clear();
    known = find_toolkits(prefixes, {}, &watch);
  };
  const fs::path aside = dir.path("store/aside");
  fs::create_directory(aside.parent_path());
  for (const fs::path& part : parts) {
    fs::rename(part, aside);
    check(part);
    fs::create_symlink(aside, part);
    check(part);
    fs::rename(aside, dir.path("store/gone"));
    check(part);
    fs::remove(part);
    fs::rename(dir.path("store/gone"), part);
    check(part);
  }
  EXPECT_EQ(known.size(), 4);
  EXPECT_GT(new_results, 2 * std::ssize(parts));
}

TEST(FolderWatch, SeesALinkChangeInAFolderThatItMayOnlyEnter) {
  const test::TempDir dir;
  dir.link("home/cuda", "1");
  ASSERT_EQ(::chmod(dir.path().c_str(), 0755), 0);
  ASSERT_EQ(::chmod(dir.path("home").c_str(), 0311), 0);
  FolderWatch watch;
  std::jthread([&] {
    constexpr uid_t nobody = 65534;
    ::setfsuid(nobody);  // For this thread alone, and only if it is root's.
    watch.add_way_to(dir.path("home/cuda"));
  }).join();
  dir.link("home/neighbour", "2");
  EXPECT_FALSE(watch.has_news());
  dir.link("home/cuda", "2");
  EXPECT_TRUE(watch.has_news());
  EXPECT_EQ(::chmod(dir.path("home").c_str(), 0700), 0);
}

TEST(FolderWatch, IgnoresTheNeighboursOfWhatItWatchesAndAllThatWasCleared) {
  const test::TempDir dir;
  FolderWatch watch;
  watch.add_way_to(dir.write("home/n.h", ""));
  watch.add_names(dir.path("home"), "cuda-*");
  dir.write("home/log", "A neighbour.");
  dir.write("elsewhere/n.h", "");
  EXPECT_FALSE(watch.take_news());
  dir.write("home/cuda-13.0/README", "");
  EXPECT_TRUE(watch.take_news());
  dir.write("home/n.h", "An edit.");
  EXPECT_TRUE(watch.take_news());
  watch.clear();
  dir.write("home/n.h", "Another.");
  EXPECT_FALSE(watch.take_news());
}

}  // namespace
}  // namespace kiln::server
