// What a request can ask of NVRTC, it can ask of nvcc.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/nvcc.hpp"

namespace kiln::test {
namespace {

class WithNvcc : public ::testing::Test {
 protected:
  [[nodiscard]] Artifact compile(const std::string& code, Words flags = {}) const {
    Request request = nvcc_request(code);
    request.flags = std::move(flags);
    return client.compile(request);
  }

  [[nodiscard]] Artifact pick(Words kernels, std::string target = "sm_90a",
                              Words flags = {}) const {
    Request request = nvcc_request(R"(
      template <class T, int N> __global__ void fill(T*, char (*)[N], T) {}
      namespace demo { static __global__ void scale(float) {} }
      namespace { __global__ void hidden(short) {} }
      __global__ void bump(char c) {}
      __global__ void bump(double d) {}
      __device__ int helper() { return 1; } // and no line end)",
                                   std::move(target));
    request.kernels = std::move(kernels);
    request.flags = std::move(flags);
    return client.compile(request);
  }

  TempDir dir;
  Daemon daemon;
  Client client = daemon.client();
};

TEST_F(WithNvcc, ExpressionsNameTemplatesStaticKernelsAndOverloads) {
  const Words names = {"fill<long, 2>", "demo::scale", "hidden", "(void (*)(char)) bump"};
  for (const auto& [target, flags] :
       {std::pair("sm_90a", Words()), {"compute_80", {}}, {"sm_120", {"-G"}}}) {
    SCOPED_TRACE(target);
    const Artifact artifact = pick(names, target, flags);
    ASSERT_EQ(artifact.kernels().size(), names.size());
    for (std::size_t at = 0; const KernelInfo& kernel : artifact.kernels()) {
      EXPECT_EQ(kernel.name, names[at]);
      EXPECT_EQ(kernel.parameter_sizes.back(), 8U >> at++);
      EXPECT_NE(artifact.code().find(kernel.symbol), std::string::npos);
    }
    EXPECT_TRUE(artifact.variables().empty());
    EXPECT_EQ(artifact.log(), "");
  }
}

TEST_F(WithNvcc, AWrongKernelNameListsWhatThereIs) {
  EXPECT_ERROR(pick({"fill<int, 1>", "demo::scael"}), compile_failed,
               "'demo::scael' names no kernel. Did you mean demo::scale?", "declares fill<...>");
  EXPECT_ERROR(pick({"fill"}), compile_failed, "fill is a template");
  EXPECT_ERROR(pick({"bump"}), compile_failed, "bump(char c), bump(double d)",
               "--kernel '(void (*)(char c)) bump'");
  EXPECT_ERROR(pick({"helper"}), compile_failed, "'helper'", "is not a __global__ function");
  EXPECT_ERROR(compile("template <int> __global__ void k() {}"), compile_failed,
               "--kernel 'k<...>'");
}

TEST_F(WithNvcc, KernelsHaveTheirLaunchFactsAndCubsEmptyKernelIsNotAmongThem) {
  const Artifact artifact = compile(R"(
    #include <cooperative_groups.h>
    #include <cub/util_device.cuh>
    __device__ int table[3];
    extern "C" __global__ void __launch_bounds__(64) __cluster_dims__(2, 1, 1)
    clustered(const float* in, int n) {
      __shared__ int tile[64];
      tile[n] = *in;
      __syncthreads();
      table[n] = tile[1];
    }
    __global__ void syncing(double* out) { cooperative_groups::this_grid().sync(); }
    int version() { int v = 0; cub::PtxVersion(v); return v; })");
  ASSERT_EQ(kernel_names(artifact), (Words{"clustered", "syncing"}));
  const auto named = [&](const char* name) {
    return *std::ranges::find(artifact.kernels(), name, &KernelInfo::name);
  };
  const KernelInfo clustered = named("clustered");
  EXPECT_EQ(clustered.max_threads, 64);
  EXPECT_TRUE(clustered.cluster == Dim3(2));
  EXPECT_EQ(clustered.static_shared_bytes, 256);
  EXPECT_EQ(clustered.parameter_types, (Words{"float const*", "int"}));
  EXPECT_EQ(clustered.parameter_names, (Words{"in", "n"}));
  EXPECT_FALSE(clustered.cooperative);
  EXPECT_TRUE(named("syncing").cooperative);
  EXPECT_EQ(named("syncing").parameter_names, Words{"out"});
  ASSERT_EQ(artifact.variables().size(), 1);
  EXPECT_EQ(artifact.variables()[0].name, "table");
}

TEST_F(WithNvcc, FeatureMacrosFollowTheRequestAndAMissingFeatureIsExplained) {
  Request request = nvcc_request("#include <kiln/match.cuh>\n" +
                                 sized("1 + 2 * KILN_HAS_CLUSTERS + 4 * KILN_HAS_TMA"));
  request.without = {"tma"};
  EXPECT_EQ(size_in(client.compile(request)), 3);
  EXPECT_ERROR(client.compile(nvcc_request(storing("__reduce_add_sync(~0u, *out)"), "sm_75")),
               compile_failed, "source.cu:1: __reduce_add_sync needs", "the target is sm_75",
               "<kiln/warp_reduce.cuh>");
  EXPECT_ERROR(client.compile(nvcc_request(
                   "\n__global__ void k() { asm(\"wgmma.fence.sync.aligned;\"); }", "compute_90")),
               compile_failed, "source.cu:2: wgmma.fence needs", "sm_90a");
}

TEST_F(WithNvcc, EachStepsErrorsAndWarningsHaveTheUsersPaths) {
  const Request request = with_nvcc(file_request(
      dir.write("my src/k.cu", "#include <f\u00fcr.h>\n" + storing("f()")), {dir.path("it's")}));
  const auto with_header = [&](const std::string& line) {
    dir.write("it's/f\u00fcr.h", "\n" + line + '\n');
    return client.compile(request);
  };
  const std::string place = dir.path("it's/f\u00fcr.h:2: ");
  EXPECT_ERROR(with_header("#error stop"), compile_failed, place + "error: #error stop");
  EXPECT_ERROR(with_header("#include \"absent.h\""), compile_failed, place, "absent.h");
  EXPECT_ERROR(with_header("__device__ int f() { return tpyo; }"), compile_failed,
               place + "error: identifier \"tpyo\"");
  EXPECT_ERROR(with_header("__device__ int f() { asm(\"bad.op;\"); return 1; }"), compile_failed,
               place + "error: ptxas: ", "'bad'");
  EXPECT_SAYS(with_header("__device__ int f() { int unused; return 1; }").log(), place + "warning",
              "\"unused\"");
}

TEST_F(WithNvcc, HeadersAreFoundByAMacroAnAbsolutePathAndAFlag) {
  dir.write("a b/named.h", "#define A 1\n");
  const std::string absolute = dir.write("else where/absolute.h", "#define B 2\n");
  Request request = with_nvcc(file_request(
      dir.write("\"\u6838\" 'q'/-k @1.cu", "#define NAME <named.h>\n#include NAME\n#include \"" +
                                               absolute + "\"\n" + sized("A + B + C")),
      {dir.path("a b")}));
  request.flags = {"-include", dir.write("first/pre.h", "#define C 4\n")};
  EXPECT_EQ(size_in(client.compile(request)), 7);
  dir.write("else where/absolute.h", "#define B 10\n");
  request.flags.emplace_back("-lineinfo");
  EXPECT_EQ(size_in(client.compile(request)), 15);
}

TEST_F(WithNvcc, TheInstructionsAreThoseOfRunningNvccOneself) {
  const std::string file = dir.write("k.cu", R"(
    #include <vector>
    template <int N> __global__ void k(float* x, const float* y, int n) {
      for (int i = threadIdx.x; i < n; i += N) x[i] = expf(x[i]) / y[i] + SHIFT;
    }
    void run(std::vector<float>& v) { k<32><<<1, 32>>>(v.data(), v.data(), v.size()); })");
  Request request = file_request(file);
  request.flags = {"-O3", "--use_fast_math", "-DSHIFT=2", "-std=c++20", "-Xptxas", "-dlcm=cg"};
  Words command = {first_nvcc(), "-cubin", "-arch=sm_90a", file, "-o", dir.path("k.cubin")};
  command.insert(command.end(), request.flags.begin(), request.flags.end());
  const Finished direct = run(command);
  ASSERT_EQ(direct.status, 0) << direct.err;
  EXPECT_EQ(instructions_of(client.compile(request).code()),
            instructions_of(read_text(dir.path("k.cubin"))));
}

TEST_F(WithNvcc, AVirtualTargetGivesPtxThatWasAssembled) {
  const Artifact artifact = client.compile(nvcc_request(storing("__CUDA_ARCH__"), "compute_86"));
  EXPECT_EQ(artifact.format(), Format::ptx);
  EXPECT_SAYS(artifact.code(), ".target sm_86", ".entry k(", "860");
  EXPECT_ERROR(client.compile(nvcc_request(
                   "__device__ int elsewhere(int);" + storing("elsewhere(1)"), "compute_86")),
               compile_failed, "'elsewhere(int)'", "Name the file that defines it with --link");
}

TEST_F(WithNvcc, FlagsThatDefineMacrosDefineThemAndWhatTheyAllowNeedsNoFlag) {
  std::string code = R"(
    constexpr int twice(int n) { return 2 * n; }
    template <class F> __global__ void apply(F f, int* out) { *out = f(twice(*out)); }
    void run() { apply<<<1, 1>>>([] __device__(int n) { return n; }, nullptr); }
    constexpr int defined = 1)";
  for (int bit = 2;
       const char* macro : {"__CUDACC_EXTENDED_LAMBDA__", "__CUDACC_RELAXED_CONSTEXPR__", "_OPENMP",
                            "CUDA_API_PER_THREAD_DEFAULT_STREAM", "__OPTIMIZE__"}) {
    code += concat("\n#ifdef ", macro, "\n+ ", bit, "\n#endif\n");
    bit *= 2;
  }
  const auto defined = [&](std::string_view flags) {
    const Artifact artifact = compile(code + ';' + sized("defined"), split(flags, ' '));
    EXPECT_EQ(artifact.kernels().size(), 2);
    return std::ranges::find(artifact.kernels(), "k", &KernelInfo::name)->parameter_sizes.at(0);
  };
  EXPECT_EQ(defined(""), 1);
  EXPECT_EQ(defined("--extended-lambda -Xcompiler -fopenmp -O3"), 1 + 2 + 8 + 32);
  EXPECT_EQ(defined("--expt-relaxed-constexpr -default-stream per-thread"), 1 + 4 + 16);
}

TEST_F(WithNvcc, EveryDeviceFlagThatNvrtcTakesIsTaken) {
  const Artifact artifact = compile(
      "#ifndef GONE\n" + sized("3") + "#endif\n",
      split("-DGONE -UGONE -std=c++14 -dopt=on -Ofc=min -maxrregcount=64 -ftz=true "
            "-prec-sqrt=false -prec-div=false -fmad=false -extra-device-vectorization -jtd=50 "
            "-device-stack-protector=true -builtin-move-forward=true "
            "-builtin-initializer-list=true -restrict -default-device -device-int128 -minimal "
            "-diag-error=177,550 -diag-suppress=186 -diag-warn=68 -brief-diag=true -err-no "
            "-no-err-no -opt-info=inline -Xcudafe --diag_suppress=set_but_not_used "
            "-Werror all-warnings -Wno-deprecated-declarations -res-usage "
            "-ftemplate-depth=99 -rdc=false -Xptxas -O1,-warn-spills",
            ' '));
  EXPECT_EQ(size_in(artifact), 3);
  EXPECT_SAYS(artifact.log(), "registers");
}

TEST_F(WithNvcc, AMacroThatBreaksItsOwnHeadersIsExplained) {
  EXPECT_ERROR(compile(sized("1"), {"-DT=float"}), compile_failed, "#define it in the file");
}

TEST_F(WithNvcc, AValueThatItRefusesIsTheRequestsError) {
  EXPECT_ERROR(compile(sized("1"), {"-jtd=500"}), compile_failed, "--jump-table-density must be");
}

TEST_F(WithNvcc, NamingAKernelLeavesTheMainFileOneFileToPragmaOnce) {
  dir.write("sub/back.h", "#include \"../k.cuh\"\n");
  Request request = with_nvcc(
      file_request(dir.write("k.cuh", "#pragma once\n#include \"sub/back.h\"\n" + sized("3"))));
  request.kernels = {"k"};
  EXPECT_EQ(size_in(client.compile(request)), 3);
}

TEST_F(WithNvcc, AFileCanIncludeItselfByItsOwnName) {
  dir.write("sub/n.h", "#define N 3\n");
  Request request = with_nvcc(file_request(dir.write(
      "sub/k.cu",
      "#if __INCLUDE_LEVEL__ < 2\n#include __FILE__\n#else\n#include \"n.h\"\n#warning deep\n" +
          sized("N") + "#endif\n")));
  request.kernels = {"k"};
  const Artifact artifact = client.compile(request);
  EXPECT_EQ(size_in(artifact), 3);
  EXPECT_SAYS(artifact.log(), dir.path("sub/k.cu:5: warning"));
}

}  // namespace
}  // namespace kiln::test
