// What a link gives, beside what the compilers make of the whole program.

#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "server/worker/image/elf.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/linking.hpp"
#include "tests/support/nvcc.hpp"

namespace kiln::test {
namespace {

class Link : public ::testing::Test {
 protected:
  Source object_of(const std::string& code, const std::string& emit,
                   const std::string& target = "sm_90a", Words flags = {}) {
    Request request = text_request(code, target);
    request.emit = emit;
    request.flags = std::move(flags);
    return Source::object(std::string(client.compile(request).code()), emit);
  }

  static Words variable_names(const Artifact& artifact) {
    Words names;
    for (const VariableInfo& variable : artifact.variables()) names.push_back(variable.name);
    std::ranges::sort(names);
    return names;
  }

  static Words cooperative_kernels(const Artifact& artifact) {
    Words names;
    for (const KernelInfo& kernel : artifact.kernels()) {
      if (kernel.cooperative) names.push_back(kernel.name);
    }
    std::ranges::sort(names);
    return names;
  }

  Daemon daemon;
  Client client = daemon.client();
  TempDir dir;
};

TEST_F(Link, GivesTheInstructionsOfTheWholeProgramUnderEachFloatingPointFlag) {
  std::set<std::map<std::string, std::string>> distinct;
  for (const Words& flags : floating_point_flags) {
    Request request = linking(arithmetic_kernel, {Source::text(arithmetic_function)});
    request.flags = flags;
    const auto linked = instructions_of(client.compile(request).code());
    EXPECT_TRUE(linked == instructions_of(compile_with_raw_nvrtc(
                              arithmetic_kernel + arithmetic_function, "sm_90a", flags)))
        << join(flags, " ");
    distinct.insert(linked);
  }
  EXPECT_EQ(distinct.size(), floating_point_flags.size());
}

TEST_F(Link, AWarningOfTheOptimiserIsNoFailure) {
  const Artifact artifact = client.compile(linking(
      "__device__ void add(int*, int, bool);\n"
      "__global__ void k(int* p) { int own[4] = {}; add(own + p[0], 1, p[1]); *p = own[p[2]]; }",
      {Source::text("__device__ void add(int* p, int v, bool is_shared) {"
                    "  if (is_shared) atomicAdd(p, v); else *p += v; }")}));
  EXPECT_SAYS(artifact.log(), "Cannot do atomic on local memory");
}

TEST_F(Link, AnObjectsFastMathDoesNotSpreadToTheSource) {
  const std::string kernel =
      "__device__ int value();\n"
      "extern \"C\" __global__ void k(float* x) { x[0] = x[1] / x[2] + sqrtf(x[3]) + value(); }\n";
  const Source fast = object_of(giving("3"), "ltoir", "sm_90a", {"--use_fast_math"});
  EXPECT_TRUE(instructions_of(client.compile(linking(kernel, {fast})).code()) ==
              instructions_of(compile_with_raw_nvrtc(kernel + giving("3"), "sm_90a")));
}

TEST_F(Link, EachSourceGoesToItsOwnCompilerWithTheRequestsMacrosAndFolders) {
  dir.write("include/base.h", "#define BASE 40\n");
  Request request = linking(
      stores_value, {Source::file(dir.write("host.cu", "#include <base.h>\n" + giving("BASE + N") +
                                                           "int main() { return 0; }\n"))});
  request.include_dirs = {dir.path("include")};
  request.defines = {"N=2"};
  const Artifact artifact = client.compile(request);
  EXPECT_TRUE(stores(artifact, 42));
  EXPECT_EQ(artifact.compiler(), "nvrtc");
  EXPECT_SAYS(artifact.notes().at(0), "nvcc", dir.path("host.cu"), "defines main");
}

TEST_F(Link, AnObjectNeedsNoKernelAndCanBeTheSourceOfALaterLink) {
  for (const char* compiler : {"nvrtc", "nvcc"}) {
    Request request = text_request(giving("5"));
    request.compiler = compiler;
    EXPECT_ERROR(client.compile(request), compile_failed, "has no kernel");
    request.emit = "relocatable";
    const Artifact cubin = client.compile(request);
    EXPECT_EQ(cubin.format(), Format::relocatable);
    EXPECT_FALSE(server::elf::File(cubin.code()).linked());
    request.emit = "ltoir";
    const Artifact ltoir = client.compile(request);
    EXPECT_EQ(ltoir.format(), Format::ltoir);

    request = linking("", {Source::object(std::string(ltoir.code()))});
    request.source = object_of(stores_value, "ltoir");
    EXPECT_TRUE(stores(client.compile(request), 5)) << compiler;
  }
}

TEST_F(Link, ANameFindsAKernelInAnyInputAndTheSourceInstantiatesItsTemplates) {
  Request request = linking(
      "__device__ int value();\n"
      "template <class T> static __global__ void own(T* out, int count) { out[count] = value(); "
      "}\n",
      {Source::text(giving("1") + "namespace far { __global__ void away(float gain) {} }\n"
                                  "extern \"C\" __global__ void plain(const double* in) {}\n")});
  request.kernels = {"plain", "own<short>", "::far::away"};
  for (const auto& [compiler, lto] :
       {std::pair("nvrtc", true), {"nvrtc", false}, {"nvcc", true}, {"nvcc", false}}) {
    SCOPED_TRACE(concat(compiler, lto ? "" : " with no LTO"));
    request.compiler = compiler;
    request.lto = lto;
    const Artifact artifact = client.compile(request);
    ASSERT_EQ(artifact.kernels().size(), 3);
    EXPECT_EQ(artifact.kernels()[0].parameter_types, Words{"double const*"});
    EXPECT_EQ(artifact.kernels()[1].name, "own<short>");
    EXPECT_EQ(artifact.kernels()[1].parameter_types, (Words{"short*", "int"}));
    EXPECT_EQ(artifact.kernels()[1].parameter_names, (Words{"out", "count"}));
    EXPECT_EQ(artifact.kernels()[2].parameter_kinds, std::vector{ValueKind::floating});
    EXPECT_EQ(variable_names(artifact), Words{});
    EXPECT_EQ(instructions_of(artifact.code()).contains(".text._Z5valuev"), !lto);
  }
}

TEST_F(Link, TheUsersVariablesStayAndTheLibrariesGo) {
  Request request = linking(
      "#include <cuda/std/limits>\n#include <cuda/std/tuple>\n"
      "extern __constant__ int gain;\nstatic __device__ int own = 3;\n__device__ int idle;\n"
      "namespace nv { namespace { __device__ int named_like_theirs; } }\n" +
          storing("gain + own"),
      {Source::text("__constant__ int gain = 2;\n__managed__ float shared;\n")});
  for (const bool lto : {true, false}) {
    request.lto = lto;
    request.prune = true;
    const Artifact lean = client.compile(request);
    request.prune = false;
    const Artifact full = client.compile(request);
    EXPECT_EQ(variable_names(lean),
              (Words{"gain", "idle", "nv::named_like_theirs", "own", "shared"}));
    EXPECT_FALSE(stores(lean, 5));
    EXPECT_TRUE(instructions_of(lean.code()) == instructions_of(full.code()));
    EXPECT_LT(lean.code().size(), full.code().size() / 3) << lto;
  }
}

TEST_F(Link, AVariableThatOnlyAMacroDeclaresStaysAndConstantsAloneAreNotKept) {
  const auto link = [&](const std::string& declaration, const std::string& value) {
    Request request =
        linking("constexpr int four = 4;\n__device__ int value();\n" + storing("four + value()"),
                {Source::text(declaration + giving(value))});
    if (declaration.find("MARK") != std::string::npos) request.defines = {"MARK=__device__"};
    return client.compile(request);
  };
  const Artifact plain = link("", "1");
  EXPECT_TRUE(stores(plain, 5));
  EXPECT_EQ(variable_names(plain), Words{});

  for (const auto& [declaration, value] :
       {std::pair("namespace a { static MARK int v = 1; }\n", "a::v"),
        {"namespace a { MARK int v = 1; }\n", "2"},
        {"namespace a { namespace { __device__ int v = 1; } }\n", "2"},
        {"static MARK int v = 1;\n", "2"},
        {"#define PASTED __dev##ice__\nstatic PASTED int v = 1;\n", "v"},
        {"#define PASTED __dev##ice__\nPASTED int v = 1;\n", "2"}}) {
    const Artifact artifact = link(declaration, value);
    EXPECT_FALSE(stores(artifact, 5)) << declaration;
    EXPECT_EQ(std::ranges::count_if(variable_names(artifact),
                                    [](const std::string& name) { return name.ends_with('v'); }),
              1)
        << declaration;
  }
}

constexpr const char* callers = R"(
  __device__ void sync();
  __device__ unsigned rank(unsigned* counter);
  extern __device__ void (*pointer)();
  __device__ __noinline__ void relay() { sync(); }
  __global__ void direct() { sync(); }
  __global__ void relayed() { relay(); }
  __global__ void indirect() { pointer(); }
  __global__ void counts(unsigned* counter) { atomicAdd(counter, rank(counter)); }
  __global__ void idle() {})";

constexpr const char* callees = R"(
  #include <cooperative_groups.h>
  __device__ void sync() { cooperative_groups::this_grid().sync(); }
  __device__ unsigned rank(unsigned* counter) { return blockIdx.x + *counter; }
  __device__ void (*pointer)() = sync;)";

TEST_F(Link, ANameThatSeveralFilesHaveIsNotTheHostsToUse) {
  const std::string own = "static __global__ void init(int* p) { *p = ++n; }\n";
  Request request = linking(
      "static __device__ int n;\n__device__ int value();\n" + own + storing("++n + value()"),
      {Source::text("__device__ int n, other;\n" + own + giving("++n"))});
  for (const bool lto : {true, false}) {
    request.lto = lto;
    const Artifact linked = client.compile(request);
    EXPECT_EQ(variable_names(linked), Words{"other"});
    EXPECT_SAYS(linked.log(), "Several files have a variable named n");
    std::set<std::string> symbols;
    for (const KernelInfo& kernel : linked.kernels())
      EXPECT_TRUE(symbols.insert(kernel.symbol).second);
  }
}

TEST_F(Link, BothCompilersAgreeOnTheTypeOfInt64) {
  const std::string shared = "#include <cuda/std/cstdint>\n__device__ int f(cuda::std::int64_t)";
  const Artifact linked = client.compile(linking(shared + ";\n" + storing("f(1)") + "int main() {}",
                                                 {Source::text(shared + " { return 7; }")}));
  EXPECT_EQ(linked.compiler(), "nvcc");
  EXPECT_TRUE(stores(linked, 7));
}

TEST_F(Link, TheHostsDefinitionsStayOutOfTheDeviceCode) {
  for (const char* host :
       {"static float gain = 1;", "namespace { float gain; }",
        "extern \"C\" { int gain() { return 1; } }", "void say(int);\nvoid (*hook)(int) = say;"}) {
    const Artifact linked = client.compile(
        linking(host + stores_value, {Source::text("__constant__ int gain;" + giving("gain"))}));
    EXPECT_EQ(linked.compiler(), "nvcc") << host;
    EXPECT_EQ(variable_names(linked), Words{"gain"});
  }
  const std::string for_nvrtc_alone = "int one() { return 1; }\n__device__ int value();\n";
  const std::string with_no_host_code =
      "#define API __device__\nstruct S { int a; };\nconst int n = 1;\nusing T = S;\nextern int "
      "e;\n"
      "static int own() { return n; }\nAPI int one() { return own(); }\n__device__ int value();\n";
  for (const std::string& top : {for_nvrtc_alone, with_no_host_code}) {
    const Artifact linked =
        client.compile(linking(top + storing("one() + value()"), {Source::text(giving("2"))}));
    EXPECT_EQ(linked.compiler(), "nvrtc");
    EXPECT_TRUE(stores(linked, 3));
  }
}

TEST_F(Link, AGridSyncInAnotherFileMakesItsCallersCooperative) {
  const Words expected = {"direct", "indirect", "relayed"};
  Request request = linking(callers, {Source::text(callees)});
  EXPECT_EQ(cooperative_kernels(client.compile(request)), expected);
  request.flags = {"-G"};
  EXPECT_EQ(cooperative_kernels(client.compile(request)), expected);

  request.flags = {};
  for (const char* target : {"sm_75", "sm_80", "sm_89", "sm_90a", "sm_100", "sm_110", "sm_120"}) {
    request.target = target;
    request.link = {object_of(callees, "relocatable", target)};
    EXPECT_EQ(cooperative_kernels(client.compile(request)), expected) << target;
  }
}

TEST_F(Link, MachineCodeKeepsItsOtherLaunchFacts) {
  const std::string kernels = R"(
    __global__ void __block_size__((64, 2, 1), (2, 1, 1)) sized(int, double) {}
    __global__ void __launch_bounds__(96) bounded(int* p) { __shared__ int s[32]; s[threadIdx.x] = 1; __syncthreads(); *p = s[*p]; })";
  const Artifact whole = client.compile(text_request(kernels));
  const Artifact linked = client.compile(linking(giving("1"), {object_of(kernels, "relocatable")}));
  const auto facts = [](const KernelInfo& kernel) {
    return std::tuple(kernel.name, kernel.block, kernel.cluster, kernel.grid_in_clusters,
                      kernel.max_threads, kernel.static_shared_bytes, kernel.parameter_sizes);
  };
  EXPECT_TRUE(std::ranges::equal(linked.kernels(), whole.kernels(), {}, facts, facts));
  EXPECT_TRUE(linked.kernels().at(0).grid_in_clusters);
}

TEST_F(Link, AKernelThatLaunchesKernelsGetsTheDeviceRuntimeWithNoFlag) {
  Request request = text_request(
      "__device__ int own;\n__global__ void child(int* p) { *p = own; }\n"
      "__global__ void parent(int* p) { child<<<1, 1>>>(p); }\n");
  for (const auto& [compiler, strict] :
       {std::pair("auto", false), {"nvcc", false}, {"auto", true}}) {
    request.compiler = compiler;
    request.strict = strict;
    const Artifact artifact = client.compile(request);
    EXPECT_EQ(kernel_names(artifact), (Words{"child", "parent"}));
    EXPECT_EQ(variable_names(artifact), Words{"own"});
    EXPECT_FALSE(artifact.kernels().at(0).stateless);
    EXPECT_TRUE(instructions_of(artifact.code()).contains(".text.__cudaCDP2LaunchDeviceV2"));
  }
  daemon.restart();
  EXPECT_EQ(client.compile(request).origin(), Origin::disk);
  EXPECT_EQ(daemon.stats().compiles, 0);

  request.target = "compute_90";
  EXPECT_ERROR(client.compile(request), compile_failed, "device runtime", "sm_90");
}

TEST_F(Link, OnlyNvccCanTellWhoseLaunchAHeaderHolds) {
  const auto compile = [&](const std::string& qualifier, const std::string& body) {
    Request request = text_request("");
    request.source =
        Source::text("#include \"child.h\"\n__global__ void parent() { " + body + " }\n")
            .with_header("child.h", "__global__ void child() {}\n" + qualifier +
                                        " void start() { child<<<1, 1>>>(); }\n");
    const Artifact artifact = client.compile(request);
    return instructions_of(artifact.code()).contains(".text.__cudaCDP2LaunchDeviceV2");
  };
  EXPECT_FALSE(compile("inline", ""));
  EXPECT_EQ(daemon.stats().compiles, 1);
  EXPECT_TRUE(compile("__device__", "start();"));
}

TEST_F(Link, AWholeProgramWithRdcIsNotLinkedAndHasNvccsMacro) {
  Request request = text_request("#ifdef __CUDACC_RDC__\n" + storing("1") + "#else\n" +
                                 storing("2") + "#endif\n");
  EXPECT_TRUE(stores(client.compile(request), 2));
  for (const char* compiler : {"nvrtc", "nvcc"}) {
    request.compiler = compiler;
    request.flags = {"-rdc=true"};
    EXPECT_TRUE(stores(client.compile(request), 1)) << compiler;
  }
  EXPECT_EQ(daemon.stats().compiles, 3);
}

TEST_F(Link, GivesPtxAndWorksWithCuda12) {
  Request request = linking(stores_value, {Source::text(giving("4321"))});
  request.target = "compute_80";
  const Artifact ptx = client.compile(request);
  EXPECT_EQ(ptx.format(), Format::ptx);
  EXPECT_SAYS(ptx.code(), ".target sm_80", "4321");

  request.target = "sm_61";
  const Artifact old = client.compile(request);
  EXPECT_EQ(old.toolchain(), "12.9");
  EXPECT_TRUE(stores(old, 4321));
  request.lto = false;
  EXPECT_ERROR(client.compile(request), compile_failed, "sm_61 syncs the grid", "--no-lto");
}

TEST_F(Link, LineInformationNamesEachFileAndADumpHoldsThemAll) {
  dir.write("main.cu", stores_value);
  dir.write("far/value.cu", giving("threadIdx.x * 3"));
  const Finished finished =
      run(daemon.command({"compile", "main.cu", "--link", "far/value.cu", "--target=sm_90a", "-o",
                          "out.cubin", "--", "-lineinfo"}),
          {"KILN_DUMP_DIR=" + dir.path("dump")}, dir.path());
  ASSERT_EQ(finished.status, 0) << finished.err;
  const std::string cubin = read_text(dir.path("out.cubin"));
  const server::elf::File file(cubin);
  EXPECT_SAYS(file.contents(file.require(".debug_line")), "main.cu", "value.cu", dir.path("far"));

  const std::string dump = std::filesystem::directory_iterator(dir.path("dump"))->path();
  EXPECT_EQ(read_text(dump + "/link/1/@0/value.cu"), giving("threadIdx.x * 3"));
  EXPECT_SAYS(read_text(dump + "/options.txt"), "-lto", "-lineinfo");
  EXPECT_SAYS(read_text(dump + "/code.ptx"), dir.path("far/value.cu"));
}

}  // namespace
}  // namespace kiln::test
