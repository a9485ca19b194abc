// What users have stored must open in every later release. tests/fixtures holds a file of each
// released version; add new ones beside them, and never remake one.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/linking.hpp"

namespace kiln::test {
namespace {

std::string fixture(const std::string& name) {
  return std::string(KILN_FIXTURES) + "/" + name;
}

Daemon serving_only(const std::string& bundle) {
  return Daemon({"--bundle", bundle, "--no-compile", "--no-toolkit-search"}, {"KILN_TOOLKIT="});
}

Request request_with_a_header(const TempDir& dir) {
  dir.write("include/n.h", "#define N 3\n");
  Request file = file_request(
      dir.write("k.cu", "#include <n.h>\nstruct B { char b[N]; };\n__global__ void k(B) {}\n"),
      {dir.path("include")});
  file.without = {"tma"};
  file.flags = {"--use_fast_math"};
  return file;
}

// The first fixtures of version 1 were made from these two requests.
void expect_both_are_served_by(const std::string& bundle) {
  const Daemon daemon = serving_only(bundle);
  const Artifact named = daemon.client().compile(
      {.source = Source::library("acme:pad"), .target = "sm_80", .defines = {"N=2"}});
  EXPECT_EQ(size_in(named), 2);
  EXPECT_EQ(named.launch_defaults().block.x, 64);

  const TempDir dir;
  EXPECT_EQ(size_in(daemon.client().compile(request_with_a_header(dir))), 3);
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

TEST(StoredFormats, ACacheOfVersion1OpensAndNeverHits) {
  const TempDir dir;
  std::filesystem::copy(fixture("v1.cache"), dir.path(), std::filesystem::copy_options::recursive);
  const Daemon daemon({"--cache-dir", dir.path()});
  EXPECT_SAYS(daemon.kiln({"cache", "verify"}).out, "Checked 2 entries: 0 damaged");
  EXPECT_SAYS(daemon.kiln({"cache", "ls"}).out, "pad.cu", "sm_80", "k.cu", "sm_90a");
  const TempDir project;
  EXPECT_EQ(daemon.client().compile(request_with_a_header(project)).origin(), Origin::compiled);
}

// The later fixtures were made from this file.
Request device_request(const TempDir& dir) {
  return {.source = Source::file(
              dir.write("device.cu", "struct B { char b[2]; };\n__global__ void k(B) {}\n")),
          .target = "sm_80"};
}

TEST(StoredFormats, ABundleOfVersion1MatchesItsSwitchesAndHostFlagsButNoRequestForNvcc) {
  const TempDir dir;
  std::vector<Request> requests(5, device_request(dir));
  requests[0].strict = true;
  requests[1].prune = false;
  requests[2].strict = true;
  requests[2].prune = false;
  requests[2].flags = {"--use_fast_math"};
  requests[3].defines = {"N=1"};
  requests[3].flags = {"-O3", "--extended-lambda", "-Xcompiler", "-fopenmp,-DM=2", "-std=c++20"};
  requests[4].source = Source::file(dir.write(
      "host.cu",
      "struct B { char b[5]; };\n__global__ void k(B) {}\nint main() { k<<<1, 1>>>({}); }\n"));

  const Daemon daemon = serving_only(fixture("v1-switches.bundle"));
  const Client client = daemon.client();
  std::vector<unsigned> sizes;
  for (const Artifact& artifact : client.compile_all(requests)) {
    sizes.push_back(size_in(artifact));
    EXPECT_EQ(artifact.compiler(), "nvrtc");
  }
  EXPECT_EQ(sizes, (std::vector<unsigned>{2, 2, 2, 2, 5}));
  EXPECT_SAYS(daemon.program().err_so_far(), "Kiln 0.1", "Build the bundle again");

  EXPECT_ERROR(client.compile(device_request(dir)), not_found, "--no-compile");
  requests[4].compiler = "nvcc";
  EXPECT_ERROR(client.compile(requests[4]), not_found, "--compiler=nvcc");
}

void expect_both_compilers_are_served_by(const std::string& bundle) {
  const TempDir dir;
  const Daemon daemon = serving_only(bundle);
  Request request = device_request(dir);
  request.compiler = "nvcc";
  const Artifact by_nvcc = daemon.client().compile(request);
  EXPECT_EQ(by_nvcc.compiler(), "nvcc");
  EXPECT_EQ(size_in(by_nvcc), 2);

  request.compiler = "nvrtc";
  request.prune = false;
  request.defines = {"N=1"};
  request.flags = {"-O3", "--extended-lambda"};
  EXPECT_EQ(daemon.client().compile(request).compiler(), "nvrtc");
  request.flags.pop_back();
  EXPECT_ERROR(daemon.client().compile(request), not_found, "--no-compile");
  EXPECT_EQ(daemon.program().err_so_far().find("Kiln 0.1"), std::string::npos);
}

TEST(StoredFormats, ABundleOfVersion2Serves) {
  expect_both_compilers_are_served_by(fixture("v2.bundle"));
}

TEST(StoredFormats, ARecordingOfVersion2Replays) {
  const TempDir dir;
  const Finished replay =
      Daemon().kiln({"warm", "--replay", fixture("v2.recording"), "-o", dir.path("bundle")});
  ASSERT_EQ(replay.status, 0) << replay.err;
  expect_both_compilers_are_served_by(dir.path("bundle"));
}

TEST(StoredFormats, ACacheOfVersion2Opens) {
  const TempDir dir;
  std::filesystem::copy(fixture("v2.cache"), dir.path(), std::filesystem::copy_options::recursive);
  const Daemon daemon({"--cache-dir", dir.path()});
  EXPECT_SAYS(daemon.kiln({"cache", "verify"}).out, "Checked 2 entries: 0 damaged");
  EXPECT_SAYS(daemon.kiln({"cache", "ls"}).out, "device.cu", "sm_80");
}

// The fixtures of a link were made from this request.
Request linking_request(const TempDir& dir) {
  return {
      .source = Source::file(dir.write("k.cu", stores_value)),
      .target = "sm_80",
      .link = {
          Source::file(dir.write("value.cu", "__device__ int rest();\n" + giving("rest() + 1"))),
          Source::file(dir.write(
              "rest.ptx",
              ".version 8.0\n.target sm_80\n.address_size 64\n"
              ".visible .func (.param .b32 out) _Z4restv() { st.param.b32 [out], 2; ret; }\n"))}};
}

TEST(StoredFormats, ABundleAndARecordingOfALinkServe) {
  const TempDir dir;
  const Finished replay =
      Daemon().kiln({"warm", "--replay", fixture("links.recording"), "-o", dir.path("bundle")});
  ASSERT_EQ(replay.status, 0) << replay.err;
  for (const std::string& bundle : {fixture("links.bundle"), dir.path("bundle")}) {
    const Artifact linked = serving_only(bundle).client().compile(linking_request(dir));
    EXPECT_EQ(linked.origin(), Origin::bundle);
    EXPECT_EQ(linked.kernels().at(0).parameter_names, Words{"out"});
  }
}

}  // namespace
}  // namespace kiln::test
