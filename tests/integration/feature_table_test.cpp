// Holds the table in proto/values/features.cpp to the compilers, and the manual to the table.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "proto/values/features.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

using proto::Feature;
using proto::Target;

/// Inline PTX, since the toolkit's headers emulate what a target lacks. Each leaves its result in
/// %0, from the value there and the address in %1, so that ptxas cannot drop it.
struct Probe {
  std::string_view feature;
  std::string_view ptx;
  std::string_view refusal;  ///< What ptxas names when the target lacks it.
};

constexpr auto probes = std::to_array<Probe>({
    {"fp64", ".reg .f64 d; ld.f64 d, [%1]; fma.rn.f64 d, d, d, d; st.f64 [%1], d;", "fma.f64"},
    {"fp16", "fma.rn.f16x2 %0, %0, %0, %0;", "'f16 "},
    {"fp64_atomics", "red.global.add.f64 [%1], 1.0;", "red.add.f64"},
    {"dp4a", "dp4a.u32.u32 %0, %0, %0, %0;", "dp4a"},
    {"warp_match", "match.any.sync.b32 %0, %0, -1;", "'match"},
    {"nanosleep", "nanosleep.u32 %0;", "nanosleep"},
    {"warp_reduce", "redux.sync.add.u32 %0, %0, -1;", "redux"},
    {"async_copy", "cp.async.ca.shared.global [%0], [%1], 4;", "'cp.async'"},
    {"bf16", "fma.rn.bf16x2 %0, %0, %0, %0;", "bf16"},
    {"mbarrier", "mbarrier.init.shared.b64 [%0], 1;", "mbarrier.init"},
    {"fp8", ".reg .b16 h; cvt.rn.satfinite.e4m3x2.f16x2 h, %0; cvt.u32.u16 %0, h;", "e4m3"},
    {"clusters", "barrier.cluster.arrive; mapa.shared::cluster.u32 %0, %0, 1;", "mapa"},
    {"tma", "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%1, {%0}], [%0];",
     "cp.async.bulk.tensor"},
    {"dependent_launch", "griddepcontrol.wait;", "griddepcontrol"},
    {"wgmma", "wgmma.fence.sync.aligned;", "wgmma"},
    {"tcgen05", "tcgen05.wait::ld.sync.aligned;", "tcgen05"},
});

/// Grid sync is no instruction but a kind of launch, and its code compiles for every target.
constexpr std::string_view unprobed = "grid_sync";

/// ptxas emulates an instruction by calling a routine of its own, whose name is in the cubin.
bool is_emulated(const Artifact& artifact) {
  return artifact.code().find("__cuda_") != std::string_view::npos;
}

std::string kernel_of(std::string_view name, std::string_view ptx) {
  return concat("__global__ void ", name, "(unsigned* p) {\n  unsigned x = p[threadIdx.x];\n",
                "  asm volatile(\"{", ptx, R"(}" : "+r"(x) : "l"(p) : "memory");)",
                "\n  p[threadIdx.x] = x;\n}\n");
}

/// Compiles only if every macro is defined, as the literal 1 for `on` and 0 for the rest.
std::string macro_checks(const std::vector<std::string>& on) {
  std::string code = "#define SPELL(x) #x\n#define TEXT(x) SPELL(x)\n";
  for (const Feature& feature : proto::all_features()) {
    code += concat("static_assert(sizeof(TEXT(", feature.macro(), ")) == 2 && ", feature.macro(),
                   " == ", std::ranges::count(on, feature.name), ", \"\");\n");
  }
  return code;
}

std::vector<Target> targets_from_sm_50_to_sm_121() {
  std::vector<Target> targets;
  for (int capability = 50; capability <= 121; ++capability) {
    for (const auto scope : {Target::Scope::plain, Target::Scope::family, Target::Scope::exact}) {
      const Target target{.capability = capability, .scope = scope};
      if (target.exists()) targets.push_back(target);
    }
  }
  return targets;
}

class FeatureTable : public ::testing::Test {
 protected:
  /// Two compiles: the probes that must pass, then those that the log must refuse one by one.
  /// False if the toolchain does not have the target.
  [[nodiscard]] bool probe(const Target& target, const std::string& toolchain) const {
    SCOPED_TRACE(concat(target.name(), " by NVRTC ", toolchain));
    std::string on = macro_checks(proto::FeatureSet::of(target).names());
    std::string off;
    const auto is_on = [&](const Probe& each) {
      return proto::feature_named(each.feature).is_on(target);
    };
    for (const Probe& each : probes) (is_on(each) ? on : off) += kernel_of(each.feature, each.ptx);

    const auto compile = [&](const std::string& code) {
      return client.compile(
          {.source = Source::text(code), .target = target.name(), .toolchain = toolchain});
    };
    try {
      EXPECT_FALSE(is_emulated(compile(on)));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::unsupported_target) return false;
      ADD_FAILURE() << error.what();
    }

    std::string log;
    try {
      std::ignore = compile(off);
    } catch (const Error& error) {
      log = error.log();
    }
    for (const Probe& each : probes) {
      // Both ways, or one probe's refusal could pass for another's.
      EXPECT_EQ(log.find(each.refusal) == std::string::npos, is_on(each)) << each.feature << '\n'
                                                                          << log;
    }
    return true;
  }

  Daemon daemon;
  Client client = daemon.client();
};

TEST_F(FeatureTable, AProbeCompilesNativelyExactlyWhereItsFeatureIsOn) {
  for (const Feature& feature : proto::all_features()) {
    EXPECT_EQ(std::ranges::count(probes, feature.name, &Probe::feature),
              feature.name == unprobed ? 0 : 1)
        << feature.name;
  }

  std::set<std::string> probed;
  for (const char* toolchain : {"12.9", "13"}) {
    for (const Target& target : targets_from_sm_50_to_sm_121()) {
      if (probe(target, toolchain)) probed.insert(target.name());
    }
  }
  for (const char* name : {"sm_50", "sm_61", "sm_88", "sm_90a", "sm_101f", "sm_110a", "sm_121f"})
    EXPECT_TRUE(probed.contains(name)) << name;
}

TEST_F(FeatureTable, AnInstructionThatPtxasEmulatesDoesNotPassForNative) {
  const std::string multicast =
      kernel_of("k",
                "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                ".multicast::cluster [%0], [%1], 16, [%0], 3;");
  EXPECT_FALSE(is_emulated(client.compile(text_request(multicast, "sm_90a"))));
  EXPECT_TRUE(is_emulated(client.compile(text_request(multicast, "sm_120a"))));
}

TEST_F(FeatureTable, GridSyncStartsWhereCooperativeGroupsSaysThatItDoes) {
  const std::string code = R"(#include <cooperative_groups/details/info.h>
#if defined(_CG_HAS_GRID_GROUP) != KILN_HAS_GRID_SYNC
#error They differ
#endif
)" + sized("1 + KILN_HAS_GRID_SYNC");
  EXPECT_EQ(size_in(client.compile(text_request(code, "sm_53"))), 1U);
  EXPECT_EQ(size_in(client.compile(text_request(code, "sm_60"))), 2U);
}

TEST_F(FeatureTable, WithoutZeroesTheMacrosOfAFeatureAndOfThoseThatNeedIt) {
  for (const char* target : {"sm_90a", "compute_100f"}) {
    for (const Feature& feature : proto::all_features()) {
      SCOPED_TRACE(concat(target, " without ", feature.name));
      std::vector<std::string> on = proto::FeatureSet::of(Target::parse(target)).names();
      std::erase_if(on, [&](const std::string& name) {
        const auto needs = split(proto::feature_named(name).needs, ' ');
        return name == feature.name || std::ranges::count(needs, feature.name) > 0;
      });
      Request request = text_request(macro_checks(on) + storing("1"), target);
      request.without = {std::string(feature.name)};
      EXPECT_EQ(client.compile(request).features(), on);
    }
  }
}

TEST(FeatureManual, HasTheTableRowForRow) {
  std::string table = "| Feature | What it is | Targets | Needs |\n|---|---|---|---|\n";
  for (const Feature& feature : proto::all_features()) {
    table += concat("| `", feature.name, "` | ", feature.title, " | ", feature.targets(), " | ",
                    join(split(feature.needs, ' '), ", "), " |\n");
  }
  EXPECT_SAYS(read_text(built("tests/targets.md")), table + '\n');
}

}  // namespace
}  // namespace kiln::test
