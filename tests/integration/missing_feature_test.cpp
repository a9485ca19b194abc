// Code that its target cannot run explains itself. docs/guides/troubleshooting.md lists these
// errors.

#include <gtest/gtest.h>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

class MissingFeature : public ::testing::Test {
 protected:
  [[nodiscard]] Artifact compile(const std::string& code, const std::string& target,
                                 Words without = {}) const {
    Request request = text_request(code, target);
    request.without = std::move(without);
    return client.compile(request);
  }

  static std::string doing(const std::string& statement) {
    return "__global__ void k(unsigned* o) { " + statement + "; }\n";
  }

  Daemon daemon;
  Client client = daemon.client();
};

TEST_F(MissingFeature, ClusterGroupCompilesForSm90AndNamesTheFeatureBelowIt) {
  const std::string code = "#include <cooperative_groups.h>\n" +
                           doing(
                               "cooperative_groups::cluster_group c = "
                               "cooperative_groups::this_cluster(); *o = c.block_rank()");
  EXPECT_EQ(compile(code, "sm_90").kernels().size(), 1);
  EXPECT_ERROR(compile(code, "sm_86"), compile_failed,
               "source.cu:2: cluster_group needs thread-block clusters (sm_90 or newer), but the "
               "target is sm_86. Guard it with #if KILN_HAS_CLUSTERS",
               "has no member \"cluster_group\"");
}

TEST_F(MissingFeature, TheRawMatchAnyPointsToKilnsWhichCompiles) {
  EXPECT_ERROR(compile(doing("*o = __match_any_sync(~0u, *o)"), "sm_61"), compile_failed,
               "sm_70 or newer", "kiln::match_any from <kiln/match.cuh>");
  EXPECT_EQ(compile("#include <kiln/match.cuh>\n" + doing("*o = kiln::match_any(~0u, *o)"), "sm_61")
                .log(),
            "");
}

TEST_F(MissingFeature, TheOldLaneMasksAreSuppliedOnlyToASourceThatLacksThem) {
  const Artifact supplied =
      compile(doing("*o = __lanemask_lt() ^ ::__lanemask_ge()"), "compute_86");
  EXPECT_SAYS(supplied.code(), "%lanemask_lt", "%lanemask_ge");
  EXPECT_EQ(supplied.compiler(), "nvrtc");

  const std::string own = "__device__ unsigned __lanemask_lt() { return 12345; }\n";
  EXPECT_TRUE(compile(own + "__global__ void own(unsigned* o) { *o = __lanemask_lt(); }", "sm_61")
                  .notes()
                  .empty());
  EXPECT_SAYS(
      compile(own + doing("o[0] = __lanemask_lt(); o[1] = __lanemask_eq()"), "compute_86").code(),
      "12345", "%lanemask_eq");
  EXPECT_ERROR(compile(doing("*o = __lanemask_lt() + absent"), "sm_86"), compile_failed,
               "\"absent\"");
}

TEST_F(MissingFeature, DoublesAreNeverSilentlyDropped) {
  const std::string adds = "__global__ void k(double* o) { atomicAdd(o, 1.0); }";
  EXPECT_EQ(compile(adds, "sm_61").toolchain(), "12.9");
  EXPECT_ERROR(compile(adds, "sm_52"), compile_failed, "sm_60 or newer", "kiln::atomic_add");
  EXPECT_ERROR(compile(adds, "sm_13"), unsupported_target, "sm_13", "sm_50");
  EXPECT_EQ(
      compile(
          "#include <kiln/atomic.cuh>\n__global__ void k(double* o) { kiln::atomic_add(o, 1.0); }",
          "sm_52")
          .log(),
      "");
  EXPECT_ERROR(
      compile("#include <cuda_fp16.h>\n__global__ void k(__half* o) { atomicAdd(o, o[1]); }",
              "sm_61"),
      compile_failed, "half needs sm_70", "kiln::atomic_add");
}

TEST_F(MissingFeature, AGridSyncIsSeenAndIsAnErrorWithoutTheFeature) {
  const std::string code =
      "#include <cooperative_groups.h>\n" + doing("cooperative_groups::this_grid().sync()");
  EXPECT_TRUE(compile(code, "sm_86").kernels().at(0).cooperative);
  EXPECT_ERROR(
      compile(code, "sm_52"), compile_failed,
      "The kernel k needs grid-wide synchronisation (sm_60 or newer), but the target is sm_52",
      "KILN_HAS_GRID_SYNC");
  EXPECT_ERROR(compile(code, "sm_86", {"grid_sync"}), compile_failed, "turns grid_sync off");
}

TEST_F(MissingFeature, EveryOtherIntrinsicAndInstructionNamesItsFeature) {
  struct Case {
    std::string target;
    std::string statement;
    std::string_view advice;
  };
  const auto ptx = [](const std::string& text) { return "asm volatile(\"{" + text + ";}\")"; };
  for (const Case& each : std::vector<Case>{
           {"sm_90", ptx("wgmma.fence.sync.aligned"), "Ask for sm_90a"},
           {"sm_100a", ptx("wgmma.fence.sync.aligned"), "(sm_90a only)"},
           {"sm_100", ptx("tcgen05.fence::before_thread_sync"), "Ask for sm_100a"},
           {"sm_120a", ptx("tcgen05.fence::before_thread_sync"), "KILN_HAS_TCGEN05"},
           {"sm_80", ptx("cp.async.bulk.commit_group"), "KILN_HAS_TMA"},
           {"sm_80", ptx("griddepcontrol.wait"), "KILN_HAS_DEPENDENT_LAUNCH"},
           {"sm_80", "cudaGridDependencySynchronize()", "KILN_HAS_DEPENDENT_LAUNCH"},
           {"compute_80", ptx("barrier.cluster.arrive"), "KILN_HAS_CLUSTERS"},
           {"sm_80", "} __global__ void __cluster_dims__(2) other() {", "KILN_HAS_CLUSTERS"},
           {"sm_80", ptx(".reg .b16 a; cvt.rn.satfinite.e4m3x2.f32 a, 1.0, 2.0"), "KILN_HAS_FP8"},
           {"sm_75", ptx(".reg .b32 a; mbarrier.init.shared.b64 [a], 1"), "KILN_HAS_MBARRIER"},
           {"sm_75", ptx(".reg .b16 a; fma.rn.bf16 a, a, a, a"), "KILN_HAS_BF16"},
           {"sm_75", ptx("cp.async.commit_group"), "KILN_HAS_ASYNC_COPY"},
           {"sm_75", "*o = __reduce_max_sync(~0u, *o)", "KILN_HAS_WARP_REDUCE"},
           {"sm_61", "__nanosleep(1)", "KILN_HAS_NANOSLEEP"},
           {"sm_60", "*o = __dp4a(*o, *o, *o)", "KILN_HAS_DP4A"},
           {"sm_52", ptx(".reg .f16 a; add.f16 a, a, a"), "KILN_HAS_FP16"}}) {
    EXPECT_ERROR(compile(doing(each.statement), each.target), compile_failed, each.advice);
  }
}

TEST_F(MissingFeature, IsNotBlamedWhereTheTargetHasItOrTheNameIsTheUsers) {
  for (const auto& [statement, target] :
       {std::pair("*o = __match_any_sync(o, o, o)", "sm_90a"), std::pair("*o = match", "sm_61")}) {
    try {
      std::ignore = compile(doing(statement), target);
      ADD_FAILURE();
    } catch (const Error& error) {
      EXPECT_SAYS(error.what(), "match");
      EXPECT_EQ(std::string_view(error.what()).find("KILN_HAS"), std::string_view::npos);
    }
  }
}

TEST_F(MissingFeature, EveryHeaderThatTheAdviceNamesExists) {
  std::string includes;
  for (const char* name : {"cluster", "async_copy", "warp_reduce", "match", "dp4a", "atomic"}) {
    includes += std::string("#include <kiln/") + name + ".cuh>\n";
  }
  EXPECT_EQ(compile(includes + doing(""), "sm_52").log(), "");
}

}  // namespace
}  // namespace kiln::test
