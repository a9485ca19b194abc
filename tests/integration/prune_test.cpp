// Lean code: what goes, what stays, and when NVRTC's own is served. tests/gpu runs the same
// kernels.

#include <gtest/gtest.h>

#include <set>

#include "base/text.hpp"
#include "server/worker/image/elf.hpp"
#include "server/worker/image/inspect.hpp"
#include "server/worker/prune/prune.hpp"
#include "tests/integration/prune_cases.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

namespace elf = server::elf;

RawOutput pruned(RawOutput output) {
  server::prune(output.cubin, output.ptx);
  return output;
}

bool has(std::string_view code, std::string_view name) {
  return code.find(name) != std::string_view::npos;
}

Words facts_of(const std::vector<KernelInfo>& kernels, const std::vector<VariableInfo>& variables) {
  Words facts;
  for (const KernelInfo& each : kernels) {
    facts.push_back(concat(each.symbol, ' ', each.parameter_sizes.size(), ' ', each.registers, ' ',
                           each.static_shared_bytes, ' ', each.local_bytes, ' ', each.max_threads,
                           each.cooperative ? " cooperative" : ""));
  }
  for (const VariableInfo& each : variables) facts.push_back(concat(each.symbol, ' ', each.size));
  return facts;
}

Words facts_of(const RawOutput& output) {
  const server::Inventory inventory = server::inspect(output.cubin, output.ptx);
  return facts_of(inventory.kernels, inventory.variables);
}

// All that a cubin says, apart from where its names and its variables lie.
Words contents_of(std::string_view cubin) {
  const elf::File file(cubin);
  const auto holds_variables = [](const elf::Section& section) {
    return section.name.ends_with(".nv.global") || section.name.ends_with(".nv.global.init");
  };
  Words lines = {concat(file.header().e_phnum, " segments")};
  for (const elf::Section& section : file.sections()) {
    lines.push_back(concat(section.name, ' ', section.sh_link, ' ', section.sh_info));
    if (section.name.ends_with(".symtab")) {
      for (const elf::Symbol& symbol : file.symbols_in(section)) {
        const elf::Section& home = file.section(symbol.st_shndx);
        std::string value = std::to_string(symbol.st_value);
        if (holds_variables(home)) {
          value = home.sh_type == SHT_NOBITS
                      ? ""
                      : file.contents(home).substr(symbol.st_value, symbol.st_size);
        }
        lines.push_back(concat(symbol.name, ' ', home.name, ' ', symbol.st_size, ' ', value));
      }
    } else if (!section.name.ends_with("strtab") && !holds_variables(section) &&
               section.sh_type != SHT_NOBITS) {
      lines.back() += file.contents(section);
    }
  }
  return lines;
}

// Each relocation in an initialiser, as "variable+offset -> symbol".
std::set<std::string> pointers_in(std::string_view cubin) {
  const elf::File file(cubin);
  std::set<std::string> pointers;
  for (const elf::Section& section : file.sections()) {
    if (!has(section.name, ".rel") ||
        !(section.name.ends_with(".nv.global.init") || section.name.ends_with(".nv.constant3")))
      continue;
    const std::vector<elf::Symbol> symbols = file.symbols_in(file.section(section.sh_link));
    for (std::size_t at = 0; at < section.sh_size; at += section.sh_entsize) {
      const auto relocation = elf::load<Elf64_Rel>(file.contents(section), at);
      for (const elf::Symbol& holder : symbols) {
        const std::uint64_t offset = relocation.r_offset - holder.st_value;
        if (holder.st_shndx != section.sh_info || offset >= holder.st_size) continue;
        pointers.insert(concat(holder.name, '+', offset, " -> ",
                               symbols.at(ELF64_R_SYM(relocation.r_info)).name));
      }
    }
  }
  return pointers;
}

class PruningFor : public ::testing::TestWithParam<std::string> {};

TEST_P(PruningFor, DropsMostOfALibraryCubinAndChangesNoInstructionOrFact) {
  const RawOutput full =
      raw_nvrtc_output(concat(library_kernels, kernels_with_variables), GetParam());
  const RawOutput lean = pruned(full);

  EXPECT_EQ(instructions_of(lean.cubin), instructions_of(full.cubin));
  EXPECT_EQ(facts_of(lean), facts_of(full));
  EXPECT_EQ(pointers_in(lean.cubin), pointers_in(full.cubin));
  EXPECT_TRUE(pointers_in(lean.cubin).contains("_ZN4cuda3__46branchE+0 -> _ZN4cuda3__44leafE"));
  EXPECT_GT(elf::File(full.cubin).symbols().size(), 800);
  EXPECT_LT(elf::File(lean.cubin).symbols().size(), 120);
  EXPECT_LT(lean.cubin.size() + 80'000, full.cubin.size());
  EXPECT_LT(lean.ptx.size() + 80'000, full.ptx.size());
}

// The format is undocumented, so the assembler is the judge, also for GPUs that no test can run on.
TEST_P(PruningFor, GivesTheCubinThatNvrtcGivesWithoutTheUnusedVariables) {
  const std::string no_variable = R"(
__global__ void __launch_bounds__(64) shuffle(int* io) {
  __shared__ int tile[64];
  tile[threadIdx.x] = io[1];
  __syncthreads();
  atomicAdd_system(io, __shfl_xor_sync(~0u, tile[io[2]], 1) + __popc(__activemask()));
}
__global__ void divide(double* io) { extern __shared__ double rest[]; io[0] = io[1] / io[2] + rest[3]; }
)";
  const std::string calls = R"(
__device__ char format[8] = "%d";
__constant__ int weights[4] = {1, 2};
__managed__ int shared_with_host = 3;
__device__ __noinline__ int recur(int n) { return n < 2 ? shared_with_host : recur(n - 1) * recur(n - 2); }
__device__ __noinline__ int weigh(int n) { return weights[n]; }
__global__ void call(int* io) {
  int local[50];
  for (int i = 0; i < 50; ++i) local[i] = io[i];
  printf(format, (io[0] ? recur : weigh)(local[io[1]]), malloc(4));
}
)";
  const std::string spills = R"(
__device__ float total;
__global__ void __launch_bounds__(1024, 2) spill(volatile float* io) {
  float held[48];
  for (int i = 0; i < 48; ++i) held[i] = io[i];
  for (int i = 0; i < 48; ++i) total = total * held[47 - i] + io[0];
}
)";
  for (const std::string& source : {no_variable, calls, spills}) {
    const std::string lean = pruned(raw_nvrtc_output(source + ballast(), GetParam())).cubin;
    EXPECT_EQ(contents_of(lean), contents_of(compile_with_raw_nvrtc(source, GetParam()))) << source;
  }
}

INSTANTIATE_TEST_SUITE_P(, PruningFor, ::testing::Values("sm_61", "sm_80", "sm_90a", "sm_120"),
                         [](const auto& target) { return target.param; });

TEST(Pruning, LeavesACubinWithAnUnfamiliarSectionOrAttributeAsItIs) {
  const RawOutput full = raw_nvrtc_output(storing("1") + ballast(), "sm_90a");
  ASSERT_LT(pruned(full).cubin.size(), full.cubin.size());

  const std::size_t first_attribute = elf::File(full.cubin).require(".nv.info").sh_offset + 1;
  for (const std::size_t at : {full.cubin.find("callgraph"), first_attribute}) {
    RawOutput strange = full;
    strange.cubin.at(at) = '~';
    EXPECT_TRUE(pruned(strange).cubin == strange.cubin) << at;
  }
}

TEST(Pruning, DropsOnlyPlainDefinitionsThatNothingLeadsTo) {
  const std::string dropped = R"(.global .align 1 .u8 __nv_use;
.global .align 1 .b8 __nv_list[2] = {1, 2};
.global .align 8 .u64 __nv_cycle = generic(__nv_cycle);
.global .align 8 .u64 __nv_holder[2] = {generic(__nv_list), generic(mine)};
)";
  const std::string kept = R"(.global .align 4 .u32 __nv_leaf = 1;
.global .align 8 .u64 __nv_branch = generic(__nv_leaf)+4;
.global .align 8 .u64 mine = generic(__nv_branch);
.global .align 4 .u32 __nv_used;
.global .align 4 .u32 __nv_wanted;
.global .align 4 .u32 __nv_first = 1, second;
.global .align 4 .u32 __nv_third[1] = {1}, fourth[1] = {2};
.global .align 4 .u32 __nv_fifth; .global .u32 sixth;
.global .align 4 .u32 __nv_numbered<4>;
.global .attribute(.managed) .align 4 .u32 __nv_managed;
.const .align 4 .u32 __nv_constant;
.entry k() { ld.global.u32 %r1, [__nv_used+0]; }
)";
  std::string cubin;
  std::string ptx = dropped + kept;
  server::prune(cubin, ptx, Words{"__nv_wanted"});
  EXPECT_EQ(ptx, kept);
}

TEST(Pruning, ServesTheSameInstructionsUnderEveryFloatingPointFlag) {
  const Daemon daemon;
  const Client client = daemon.client();
  std::set<std::map<std::string, std::string>> distinct;
  const Words flags = {"--fmad=true",      "--fmad=false",      "--ftz=true",
                       "--prec-div=false", "--prec-sqrt=false", "--use_fast_math"};
  for (const std::string& flag : flags) {
    SCOPED_TRACE(flag);
    Request request = text_request(ballast() + kernels_with_variables);
    request.flags = {flag};
    const Artifact lean = client.compile(request);
    request.prune = false;
    const Artifact full = client.compile(request);

    EXPECT_EQ(instructions_of(lean.code()), instructions_of(full.code()));
    EXPECT_EQ(facts_of(lean.kernels(), lean.variables()),
              facts_of(full.kernels(), full.variables()));
    EXPECT_EQ(lean.variables().size(), 16);
    EXPECT_FALSE(has(lean.code(), "zero99"));
    EXPECT_TRUE(has(full.code(), "zero99"));
    distinct.insert(instructions_of(lean.code()));
  }
  EXPECT_EQ(distinct.size(), flags.size());
}

TEST(Pruning, KeepsAndListsWhatTheUserDeclaredHoweverItIsNamed) {
  const Daemon daemon;
  Request request = text_request(R"(
    #include <cooperative_groups.h>
    #include <cuda/std/utility>
    #define TABLE(name) __device__ int __nv_##name
    TABLE(pasted);
    __device__ float __const_taps[4];
    __device__ int FROM_A_FLAG;
    namespace nv { static __device__ int hidden; inline namespace __v1 { __device__ int g; } }
    namespace cuda { namespace { __constant__ float gain; } template <class T> __device__ T scale; }
    __global__ void k(float* out) { *out = cuda::gain + cuda::scale<int> + nv::hidden++; })");
  request.defines = {"FROM_A_FLAG=__cuda_flag"};
  for (const char* compiler : {"nvrtc", "nvcc"}) {
    request.compiler = compiler;
    const Artifact artifact = daemon.client().compile(request);
    std::set<std::string> names;
    for (const VariableInfo& variable : artifact.variables()) names.insert(variable.name);
    EXPECT_EQ(names,
              (std::set<std::string>{"__nv_pasted", "__const_taps", "__cuda_flag", "nv::hidden",
                                     "nv::g", "cuda::gain", "cuda::scale<int>"}))
        << compiler;
  }
}

TEST(Pruning, IsOffWithNoPruneAndWithDebugInformation) {
  const Daemon daemon;
  const TempDir folder;
  const std::string source = storing("1") + ballast();
  const std::string file = folder.write("source.cu", source);
  const auto compile = [&](const std::string& target, const Words& more) {
    Words words = {"compile", file, "--target", target, "-o", folder.path("code")};
    words.insert(words.end(), more.begin(), more.end());
    EXPECT_EQ(daemon.kiln(words).status, 0);
    return read_text(folder.path("code"));
  };
  for (const std::string target : {"sm_90a", "compute_90"}) {
    EXPECT_FALSE(has(compile(target, {}), "zero99")) << target;
    for (const Words& more : {Words{"--no-prune"}, Words{"--", "-G"}, Words{"--", "-lineinfo"}}) {
      EXPECT_TRUE(has(compile(target, more), "zero99")) << target << more.back();
    }
  }
  EXPECT_TRUE(compile("sm_90a", {"--no-prune"}) == compile_with_raw_nvrtc(source, "sm_90a"));
}

TEST(Pruning, IsPartOfWhatARecordingAndABundleHold) {
  const TempDir folder;
  const std::string recording = folder.path("recording");
  const std::string bundle = folder.path("bundle");
  Request request = text_request(storing("1") + ballast());
  request.prune = false;
  const Daemon builder({"--record", recording});
  std::ignore = builder.client().compile(request);
  ASSERT_EQ(builder.kiln({"warm", "--replay", recording, "--output", bundle}).status, 0);
  ASSERT_EQ(builder.kiln({"warm", "saxpy", "--target", "sm_90a", "--no-prune"}).status, 0);
  Request saxpy{.source = Source::library("saxpy"), .target = "sm_90a", .prune = false};
  EXPECT_NE(builder.client().compile(saxpy).origin(), Origin::compiled);
  saxpy.prune = true;
  EXPECT_EQ(builder.client().compile(saxpy).origin(), Origin::compiled);

  const Daemon server({"--bundle", bundle});
  const Artifact full = server.client().compile(request);
  EXPECT_EQ(full.origin(), Origin::bundle);
  EXPECT_TRUE(has(full.code(), "zero99"));
  request.prune = true;
  EXPECT_EQ(server.client().compile(request).origin(), Origin::compiled);
}

}  // namespace
}  // namespace kiln::test
