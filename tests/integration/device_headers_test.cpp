// What the <kiln/…> device headers compile to. tests/gpu checks their results.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

Request every_primitive(const std::string& target, const Words& without = {}) {
  return {
      .source = Source::file(built("tests/primitives.cu")), .target = target, .without = without};
}

bool has(const Artifact& artifact, const std::string& feature) {
  return std::ranges::count(artifact.features(), feature) != 0;
}

void expect_only_grid_sync_is_cooperative(const Artifact& artifact) {
  Words cooperative;
  for (const KernelInfo& kernel : artifact.kernels()) {
    if (kernel.cooperative) cooperative.push_back(kernel.name);
  }
  EXPECT_EQ(cooperative, has(artifact, "grid_sync") ? Words{"grid_rounds"} : Words{});
}

TEST(DeviceHeaders, AreUntouchedByTheUsersOwnNamesAndTakeArrays) {
  Request request = text_request(R"(
#define T float
#define A 1
#include <kiln/async_copy.cuh>
#include <kiln/block_scan.cuh>
#include <kiln/cluster_reduce.cuh>
struct Own { T v; };
struct Add { __device__ Own operator()(Own a, Own b) const { return {a.v + b.v}; } };
__device__ Own shuffle_up(unsigned, Own, unsigned) = delete;
__device__ Own shuffle_down(unsigned, Own, unsigned) = delete;
__device__ Own block_reduce(Own, Add) = delete;
template <class... Any> __device__ Own exchange_words(Own, Any...) = delete;
template <class Action> __device__ Own with_warp_mask(Action) = delete;
__global__ void k(Own* out, const T (*rows)[4]) {
  __shared__ T row[4];
  kiln::async_copy(&row, rows);
  *out = kiln::block_inclusive_scan(kiln::cluster_reduce(Own{row[1]}, Add()), Add());
})",
                                 "sm_75");

  const Daemon daemon;
  EXPECT_EQ(daemon.client().compile(request).log(), "");
  request.flags = {"-std=c++14"};
  EXPECT_ERROR(daemon.client().compile(request), compile_failed, "need C++17");
}

TEST(DeviceHeaders, EveryPrimitiveCompilesCleanlyForEveryGeneration) {
  std::vector<Request> requests;
  for (const char* target : {"sm_52", "sm_61", "sm_75", "sm_80", "sm_90a", "sm_120"}) {
    requests.push_back(every_primitive(target));
  }
  for (const Artifact& artifact : Daemon().client().compile_all(requests)) {
    SCOPED_TRACE(artifact.target());
    EXPECT_EQ(artifact.format(), Format::cubin);
    EXPECT_EQ(artifact.log(), "");
    expect_only_grid_sync_is_cooperative(artifact);
  }
}

TEST(DeviceHeaders, EachCompilesAloneOnTheOldestTargetAndANewOne) {
  const std::filesystem::path root = built("share/kiln/include");
  std::vector<Request> requests;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root / "kiln")) {
    if (entry.path().extension() != ".cuh") continue;
    const std::string name = entry.path().lexically_relative(root);
    EXPECT_EQ(read_text(entry.path()).find("#include <c"), std::string::npos)
        << name << " includes a header of the toolkit, which makes every user of it slow";
    for (const char* target : {"sm_50", "sm_90a"}) {
      requests.push_back(text_request("#include <" + name + ">\n" + storing("1"), target));
    }
  }
  ASSERT_FALSE(requests.empty());
  for (const Artifact& artifact : Daemon().client().compile_all(requests)) {
    EXPECT_EQ(artifact.log(), "");
    EXPECT_TRUE(artifact.variables().empty());
  }
}

TEST(DeviceHeaders, ANativeInstructionAppearsExactlyWhenItsFeatureIsOn) {
  const std::vector<std::pair<std::string, Words>> instructions = {
      {"warp_match", {"match.any.sync.b32", "match.any.sync.b64"}},
      {"warp_reduce", {"redux.sync.add", "redux.sync.min.s32", "redux.sync.max.u32"}},
      {"fp64_atomics", {"atom.global.add.f64", "atom.shared.add.f64"}},
      {"fp16", {"atom.add.noftz.f16"}},
      {"dp4a", {"dp4a.s32.s32", "dp4a.u32.u32"}},
      {"async_copy", {"cp.async.cg", "cp.async.ca", "cp.async.commit", "cp.async.wait_group 1"}},
      {"clusters", {"%cluster_ctarank", "barrier.cluster", "mapa."}},
      {"grid_sync", {"%envreg1", "%envreg2"}},
  };
  // Each feature is off where a bit of its place in the table is set, and again where it is clear.
  // So any two are seen apart both ways, and no path can be following another's macro.
  std::vector<Request> requests;
  for (std::size_t bit = 1; bit < instructions.size(); bit *= 2) {
    std::array<Words, 2> halves;
    for (std::size_t i = 0; i < instructions.size(); ++i) {
      halves.at(i / bit % 2).push_back(instructions[i].first);
    }
    for (const Words& off : halves) requests.push_back(every_primitive("compute_90", off));
  }

  const std::vector<Artifact> artifacts = Daemon().client().compile_all(requests);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    SCOPED_TRACE("without " + ::testing::PrintToString(requests[i].without));
    for (const auto& [feature, names] : instructions) {
      const bool on = std::ranges::count(requests[i].without, feature) == 0;
      for (const std::string& name : names) {
        EXPECT_EQ(artifacts[i].code().find(name) != std::string::npos, on) << name;
      }
    }
  }
}

Request calling(const std::string& header, const std::string& call, const std::string& target) {
  return text_request(
      "#include <kiln/" + header + ">\n__global__ void k(short* p) { " + call + "; }", target);
}

TEST(DeviceHeaders, GridSyncIsSeenInADebugBuild) {
  Request request = calling("grid.cuh", "kiln::grid_sync()", "sm_90a");
  request.flags = {"-G"};
  EXPECT_TRUE(Daemon().client().compile(request).kernels().at(0).cooperative);
}

TEST(DeviceHeaders, ACallThatCannotWorkSaysWhy) {
  const Daemon daemon;
  const Client client = daemon.client();
  EXPECT_ERROR(client.compile(calling("grid.cuh", "kiln::grid_sync()", "sm_52")), compile_failed,
               "kiln::grid_sync() needs", "sm_60", "#if KILN_HAS_GRID_SYNC");
  EXPECT_ERROR(client.compile(calling("atomic.cuh", "kiln::atomic_add(p, 1)", "sm_90a")),
               compile_failed, "kiln::atomic_add takes 32-bit and 64-bit integers");
  EXPECT_ERROR(client.compile(calling("match.cuh", "kiln::match_any(int4{})", "sm_90a")),
               compile_failed, "kiln::match_any compares at most 8 bytes");
}

}  // namespace
}  // namespace kiln::test
