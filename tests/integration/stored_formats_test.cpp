// What users have stored must open in every later release. tests/fixtures holds a file of each
// released version; add new ones beside them, and never remake one.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

std::string fixture(const std::string& name) {
  return std::string(KILN_FIXTURES) + "/" + name;
}

// The fixtures were made from these two requests.
void expect_both_are_served_by(const std::string& bundle) {
  const Daemon daemon({"--bundle", bundle, "--no-compile", "--no-toolkit-search"},
                      {"KILN_TOOLKIT="});
  const Artifact named = daemon.client().compile(
      {.source = Source::library("acme:pad"), .target = "sm_80", .defines = {"N=2"}});
  EXPECT_EQ(size_in(named), 2);
  EXPECT_EQ(named.launch_defaults().block.x, 64);

  const TempDir dir;
  dir.write("include/n.h", "#define N 3\n");
  Request file = file_request(
      dir.write("k.cu", "#include <n.h>\nstruct B { char b[N]; };\n__global__ void k(B) {}\n"),
      {dir.path("include")});
  file.without = {"tma"};
  file.flags = {"--use_fast_math"};
  EXPECT_EQ(size_in(daemon.client().compile(file)), 3);
}

TEST(StoredFormats, ABundleOfVersion1Serves) {
  expect_both_are_served_by(fixture("v1.bundle"));
}

TEST(StoredFormats, ARecordingOfVersion1Replays) {
  const TempDir dir;
  const Finished replay =
      Daemon().kiln({"warm", "--replay", fixture("v1.recording"), "-o", dir.path("bundle")});
  ASSERT_EQ(replay.status, 0) << replay.err;
  expect_both_are_served_by(dir.path("bundle"));
}

TEST(StoredFormats, ACacheOfVersion1Opens) {
  const TempDir dir;
  std::filesystem::copy(fixture("v1.cache"), dir.path(), std::filesystem::copy_options::recursive);
  const Daemon daemon({"--cache-dir", dir.path()});
  EXPECT_SAYS(daemon.kiln({"cache", "verify"}).out, "Checked 2 entries: 0 damaged");
  EXPECT_SAYS(daemon.kiln({"cache", "ls"}).out, "pad.cu", "sm_80", "k.cu", "sm_90a");
}

}  // namespace
}  // namespace kiln::test
