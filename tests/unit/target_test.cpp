#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "base/text.hpp"
#include "server/daemon/process/machine.hpp"
#include "server/daemon/toolchain/choice.hpp"
#include "server/daemon/toolchain/file_digest.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::server {
namespace {

using proto::FeatureSet;
using proto::Target;
using Names = std::vector<std::string>;

TEST(Targets, ParseOnlyTheirOwnSpelling) {
  for (const char* name : {"sm_50", "sm_90a", "sm_100f", "compute_75", "compute_120a"})
    EXPECT_EQ(Target::parse(name).name(), name);
  EXPECT_EQ(Target::parse("compute_100f"), (Target{100, Target::Scope::family, Format::ptx}));
  for (const char* name : {"", "90", "sm_", "sm90", "SM_90", "sm_9", "sm_090", "sm_-90", "sm_90b",
                           "sm_90aa", "sm_90 ", "sm_9.0", "sm_99999999999", "lto_90"})
    EXPECT_ERROR(Target::parse(name), invalid_argument, "a name like sm_86") << name;
  for (const char* name : {"sm_80a", "sm_90f"})
    EXPECT_ERROR(Target::parse(name), invalid_argument, name, "suffix");
}

TEST(Targets, RunOnTheDevicesThatCudaAllows) {
  using Devices = std::vector<int>;
  for (const auto& [name, expected] :
       std::vector<std::pair<const char*, Devices>>{{"sm_80", {80, 86, 89}},
                                                    {"sm_86", {86, 89}},
                                                    {"sm_87", {87}},
                                                    {"sm_90a", {90}},
                                                    {"compute_90a", {90}},
                                                    {"sm_100a", {100}},
                                                    {"sm_100f", {100, 103}},
                                                    {"compute_100f", {100, 103}},
                                                    {"sm_120", {120, 121}},
                                                    {"compute_103", {103, 110, 120, 121}}}) {
    Devices devices;
    for (const int device : {75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121}) {
      if (Target::parse(name).runs_on(device)) devices.push_back(device);
    }
    EXPECT_EQ(devices, expected) << name;
  }
}

TEST(Features, FollowTheExactTarget) {
  for (const auto& [name, has, lacks] : std::vector<std::tuple<const char*, Names, Names>>{
           {"fp16", {"sm_53"}, {"sm_52"}},
           {"warp_match", {"sm_70", "compute_70"}, {"sm_62"}},
           {"clusters", {"sm_90", "sm_121a"}, {"sm_89"}},
           {"wgmma", {"sm_90a", "compute_90a"}, {"sm_90", "sm_100a"}},
           {"tcgen05", {"sm_100a", "sm_103f", "sm_110a"}, {"sm_90a", "sm_100", "sm_120a"}}}) {
    const proto::Feature& feature = proto::feature_named(name);
    for (const std::string& target : has)
      EXPECT_TRUE(FeatureSet::of(Target::parse(target)).has(feature)) << name << target;
    for (const std::string& target : lacks)
      EXPECT_FALSE(FeatureSet::of(Target::parse(target)).has(feature)) << name << target;
  }
  EXPECT_EQ(proto::feature_named("fp64_atomics").macro(), "KILN_HAS_FP64_ATOMICS");
}

TEST(Features, GoOffWithWhateverNeedsThem) {
  const Target target = Target::parse("sm_100a");
  for (const auto& [without, expected] :
       std::vector<std::pair<std::string, Names>>{{"tma", {"tma"}},
                                                  {"clusters", {"clusters", "tma"}},
                                                  {"fp64", {"fp64", "fp64_atomics"}},
                                                  {"mbarrier", {"mbarrier", "tma", "tcgen05"}},
                                                  {"wgmma", {}}}) {
    Names lost = FeatureSet::of(target).names();
    for (const std::string& kept : FeatureSet::of(target, Names{without}).names())
      std::erase(lost, kept);
    EXPECT_EQ(lost, expected) << without;
  }
  EXPECT_ERROR(FeatureSet::of(target, Names{"cluster"}), invalid_argument,
               "Did you mean clusters?");
}

// Toolchains of these versions, with the capabilities that each NVRTC reports.
Toolchains::State installed(const std::vector<int>& versions) {
  Toolchains::State state;
  for (const int version : versions) {
    Toolchain toolchain;
    toolchain.version = version;
    toolchain.capabilities = {75, 80, 86, 89, 90, 100, 120};
    const auto add = [&](std::initializer_list<int> more) {
      toolchain.capabilities.insert(toolchain.capabilities.end(), more);
    };
    if (version < 13000) add({50, 52, 61, 70, 101});
    if (version >= 12090) add({103, 121});
    if (version >= 13000) add({110});
    state.usable.push_back(std::make_shared<const Toolchain>(toolchain));
  }
  return state;
}

proto::Device gpu(int capability, int driver = 13000) {
  return {.capability = capability, .driver_version = driver, .name = "GPU"};
}

std::string chosen(const proto::TargetRequest& request,
                   const std::vector<int>& versions = {13000, 12090, 12080}) {
  const Choice choice = choose(request, installed(versions));
  return concat(choice.target.name(), " ", choice.toolchain->name(),
                choice.notes.empty() ? "" : " noted");
}

TEST(Choice, IsTheNewestToolchainThatFitsTargetDriverAndPin) {
  EXPECT_EQ(chosen({.target = "sm_90"}), "sm_90 13.0");
  EXPECT_EQ(chosen({.target = "sm_61"}), "sm_61 12.9");
  EXPECT_EQ(chosen({.target = "native", .device = gpu(90)}), "sm_90a 13.0");
  EXPECT_EQ(chosen({.device = gpu(86)}), "sm_86 13.0");
  EXPECT_EQ(chosen({.device = gpu(52)}), "sm_52 12.9");
  EXPECT_EQ(chosen({.device = gpu(90, 12020)}), "sm_90a 12.9");
  EXPECT_EQ(chosen({.target = "compute_75", .device = gpu(90, 12080)}), "compute_75 12.8");
  EXPECT_EQ(chosen({.target = "sm_90", .toolchain = "12"}), "sm_90 12.9");
  EXPECT_EQ(chosen({.device = gpu(90), .toolchain = "12.8"}), "sm_90a 12.8");

  const Choice choice = choose({.device = gpu(90), .without = {"clusters"}}, installed({13000}));
  EXPECT_TRUE(choice.features.has(proto::feature_named("wgmma")));
  EXPECT_FALSE(choice.features.has(proto::feature_named("clusters")));
}

TEST(Choice, GivesAGpuNewerThanEveryToolchainTheBestThatRuns) {
  EXPECT_EQ(chosen({.device = gpu(107)}), "sm_103f 13.0 noted");
  EXPECT_EQ(chosen({.device = gpu(103)}, {12080}), "sm_100 12.8 noted");
  EXPECT_EQ(chosen({.device = gpu(103), .toolchain = "12.8"}), "sm_100 12.8 noted");
  EXPECT_EQ(chosen({.device = gpu(130, 14000)}), "compute_121 13.0 noted");
  EXPECT_EQ(chosen({.device = gpu(130, 13000)}, {13010, 12090}), "compute_121 12.9 noted");
}

TEST(Choice, SaysWhatToDoWhenNothingFits) {
  EXPECT_ERROR(choose({.target = "sm_90"}, {.usable = {}, .problems = {"it is broken"}}),
               unsupported_target, "no usable NVRTC", "pip install", "it is broken");
  EXPECT_ERROR(chosen({.device = gpu(61)}, {13000}), unsupported_target, "sm_61",
               "install CUDA 12.9", "nvidia-cuda-nvrtc-cu12");
  EXPECT_ERROR(chosen({.device = gpu(35)}), unsupported_target, "older than sm_50");
  EXPECT_ERROR(chosen({.target = "sm_99"}, {13000}), unsupported_target,
               "NVRTC 13.0 (sm_75 to sm_121)", "Check the name");
  EXPECT_ERROR(chosen({.target = "sm_100f"}, {12080}), unsupported_target, "No toolchain");
  EXPECT_ERROR(chosen({.target = "sm_90a", .device = gpu(86)}), unsupported_target,
               "cannot run on GPU (sm_86)");
  EXPECT_ERROR(chosen({.target = "sm_90", .toolchain = "1"}), unsupported_target,
               "pins toolchain 1,", "NVRTC 12.9");
}

TEST(Choice, AdvisesOnlyWhatWouldHelp) {
  EXPECT_ERROR(chosen({.device = gpu(90, 12040)}, {13000}), unsupported_target,
               "supports CUDA 12.4", "nvidia-cuda-nvrtc-cu12");
  EXPECT_ERROR(chosen({.target = "compute_75", .device = gpu(90, 12040)}), unsupported_target,
               "an sm_ target", "no newer than 12.4 and name");
  EXPECT_ERROR(chosen({.device = gpu(86, 11080)}), unsupported_target, "supports CUDA 12 or newer");
  EXPECT_ERROR(chosen({.target = "sm_61", .toolchain = "13"}), unsupported_target,
               "Drop the pin, and NVRTC 12.9");
  EXPECT_ERROR(chosen({.device = gpu(90, 12040), .toolchain = "13"}), unsupported_target,
               "Drop the pin, and NVRTC 12.9");
}

// What cgroups leave of 64 processors and 1000 bytes.
std::string limited(std::string_view groups, const std::map<std::string, std::string>& files) {
  const test::TempDir root;
  root.write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) root.write("sys/fs/cgroup/" + name, text + '\n');
  Machine machine{.cpus = 64, .memory = 1000};
  machine.apply_cgroups(root.path());
  return concat(machine.cpus, " ", machine.memory);
}

TEST(Machine, TakesTheTightestLimitOfItsCgroupsAndTheirAncestors) {
  EXPECT_EQ(limited("", {}), "64 1000");
  EXPECT_EQ(limited("0::/\n", {{"cpu.max", "max 100000"}, {"memory.max", "max"}}), "64 1000");
  EXPECT_EQ(limited("0::/\n", {{"cpu.max", "150000 100000"}, {"memory.max", "500"}}), "2 500");
  EXPECT_EQ(limited("0::/a:b/c\n", {{"a:b/cpu.max", "300 100"},
                                    {"a:b/c/cpu.max", "800 100"},
                                    {"a:b/memory.max", "900"},
                                    {"a:b/c/memory.max", "200"},
                                    {"other/memory.max", "1"}}),
            "3 200");
  EXPECT_EQ(limited("0::/the/hosts/path\n", {{"cpu.max", "1 100"}, {"memory.max", "5000"}}),
            "1 1000");

  EXPECT_EQ(limited("5:memory:/a\n4:cpu,cpuacct:/b\n0::/\n",
                    {{"memory/a/memory.limit_in_bytes", "300"},
                     {"cpu,cpuacct/b/cpu.cfs_quota_us", "400"},
                     {"cpu,cpuacct/b/cpu.cfs_period_us", "100"}}),
            "4 300");
  EXPECT_EQ(limited("4:cpuacct,cpu:/\n",
                    {{"cpu/cpu.cfs_quota_us", "400"}, {"cpu/cpu.cfs_period_us", "100"}}),
            "4 1000");
  EXPECT_EQ(
      limited("5:memory:/\n4:cpu:/\n", {{"memory/memory.limit_in_bytes", "9223372036854771712"},
                                        {"cpu/cpu.cfs_quota_us", "-1"},
                                        {"cpu/cpu.cfs_period_us", "100"}}),
      "64 1000");
}

TEST(Machine, RunsAsManyCompilesAsProcessorsAndMemoryAllow) {
  constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30U;
  EXPECT_EQ((Machine{8, 64 * gibibyte}.jobs(4 * gibibyte)), 8U);
  EXPECT_EQ((Machine{8, 3 * gibibyte}.jobs(4 * gibibyte)), 3U);
  EXPECT_EQ((Machine{8, 3 * gibibyte}.jobs(gibibyte / 2)), 6U);
  EXPECT_EQ((Machine{8, gibibyte / 2}.jobs(4 * gibibyte)), 1U);
}

TEST(FileDigest, IsRememberedOnlyWhileNoFileAndNoMemoHasChanged) {
  const test::TempDir dir("/var/tmp");  // Files on a tmpfs, which /tmp can be, get no memo.
  const std::vector paths = {dir.write("a.h", "one"), dir.write("b.h", "two")};
  const auto digest = [&](const std::string& memo) {
    server::FileVersions versions;
    const server::Digest found = server::digest_files(paths, memo, versions);
    EXPECT_EQ(versions.at(paths[1]).stamp, stamp_of(paths[1]));
    return found;
  };
  const std::string memo = dir.path("memos/one");
  const server::Digest first = digest(memo);
  const auto written = stamp_of(memo);
  EXPECT_EQ(digest(memo), first);
  EXPECT_EQ(stamp_of(memo), written);

  std::string damaged = test::read_text(memo);
  damaged[0] ^= 1;
  EXPECT_EQ(digest(dir.write("memos/one", damaged)), first);

  const auto modified = std::filesystem::last_write_time(paths[1]);
  std::filesystem::last_write_time(dir.write("b.h", "TWO"), modified);
  EXPECT_NE(digest(memo), first);
  EXPECT_EQ(digest(memo), digest(""));
}

}  // namespace
}  // namespace kiln::server
