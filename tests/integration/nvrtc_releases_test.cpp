// What differs from one release of NVRTC to the next.

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <regex>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

// Each option that nvrtc.h documents, with the last of its choices or else a value of its kind.
std::map<std::string, std::string> documented_options() {
  const std::map<std::string, std::string> values = {
      {"--define-macro", "=A"},
      {"--undefine-macro", "=A"},
      {"--dopt", "=on"},
      {"--ptxas-options", "=-O2"},
      {"--maxrregcount", "=64"},
      {"--optimization-info", "=inline"},
      {"--gpu-architecture", "=sm_80"},
      {"--frandom-seed", "=1"},
      {"--warning-as-error", "=all-warnings,reorder"},
      {"--pre-include", "=cuda_fp16.h"}};
  const std::string header = read_text(join_path(first_toolkit().include_dirs.front(), "nvrtc.h"));
  const std::regex entry(R"(\* +- \\c (--[-_A-Za-z0-9]+)(=(\{[^}]*\|([^}]*)\})?)?)");
  std::map<std::string, std::string> options;
  for (std::sregex_iterator found(header.begin(), header.end(), entry), end; found != end;
       ++found) {
    const std::string name = found->str(1);
    const std::string choice = (*found)[4].matched ? found->str(4) : "2";
    const std::string value = (*found)[2].matched ? '=' + choice : "";
    options.try_emplace(name, name + (values.contains(name) ? values.at(name) : value));
  }
  return options;
}

TEST(DocumentedOptions, ReachTheCompilerUnlessTheyAreKilnsOwnBusiness) {
  constexpr std::string_view noted =
      "--gpu-architecture --device-w --dlink-time-opt --gen-opt-lto "
      "--extensible-whole-program --frandom-seed --time --fdevice-time-trace";
  constexpr std::string_view without_effect =
      "*-pch --pch-* --no-cache --modify-stack-limit --relocatable-device-code --utf-8";
  constexpr std::string_view for_other_results =
      "*-tile --tile-* *-tile-var --optix-ir --fdevice-syntax-only --use-bundled-headers";
  const Daemon daemon;
  const Client client = daemon.client();
  const TempDir dir;
  Request request = text_request(sized("3"), "sm_100");  // The oldest with --device-float128.
  request.compiler = "nvrtc";
  const std::string plain = client.compile(request).key();

  std::map<std::string, std::string> options = documented_options();
  ASSERT_GT(options.size(), 40);
  options["--include-path"] = "--include-path=" + dir.path();
  for (const auto& [name, option] : options) {
    SCOPED_TRACE(option);
    request.flags = {option};
    if (matches_any(name, for_other_results)) {
      EXPECT_ERROR(client.compile(request), invalid_argument, name,
                   name == "--use-bundled-headers" ? "writes files" : "another kind");
      continue;
    }
    const Artifact artifact = client.compile(request);
    EXPECT_EQ(size_in(artifact), 3);
    const bool is_noted = matches_any(name, noted);
    EXPECT_EQ(join(artifact.notes(), "").find("Ignored") != std::string::npos, is_noted);
    EXPECT_EQ(artifact.key() == plain, is_noted || matches_any(name, without_effect));
  }

  request.strict = true;
  request.flags = {"--pch"};
  EXPECT_EQ(size_in(client.compile(request)), 3);
}

TEST(DocumentedOptions, ThatNvccSharesReachItToo) {
  Request request =
      text_request("struct S { int a, b; __device__ S() : b(), a() {} };\n" + sized("sizeof(S)"));
  request.flags = {"--split-compile=2", "--Wreorder"};
  const Daemon daemon;
  for (const char* compiler : {"nvrtc", "nvcc"}) {
    request.compiler = compiler;
    const Artifact artifact = daemon.client().compile(request);
    EXPECT_EQ(size_in(artifact), 8);
    EXPECT_SAYS(artifact.log(), "#1719");
  }
}

TEST(DocumentedOptions, OfOlderReleasesAreServedByNvrtc) {
  Request request = text_request(sized("3"));
  request.compiler = "nvrtc";
  request.flags = {"-std=c++03", "--version-ident=true"};
  EXPECT_EQ(size_in(Daemon().client().compile(request)), 3);
}

class OldestNvrtc : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(KILN_OLDEST_CUDA))
      GTEST_SKIP() << "./dev test fetches NVRTC 12.0.";
  }

  static Artifact compile(const Request& request) {
    return Daemon({"--no-toolkit-search"}, {"KILN_TOOLKIT=" KILN_OLDEST_CUDA})
        .client()
        .compile(request);
  }
};

TEST_F(OldestNvrtc, StaticSharedMemoryIsTheKernelsOwn) {
  const std::string code = R"(
    __global__ void k(float* x, int i) { __shared__ float s[100]; s[i] = *x; __syncthreads(); *x = s[threadIdx.x]; })";
  for (const char* target : {"sm_80", "sm_90"})
    EXPECT_EQ(compile(text_request(code, target)).kernels().at(0).static_shared_bytes, 400)
        << target;
}

TEST_F(OldestNvrtc, TwoDaemonsGiveTheSameBytes) {
  Request request = text_request(
      "static __device__ int count; template <class T> __global__ void k(T* x) { *x = count++; }",
      "sm_80");
  request.kernels = {"k<int>"};
  EXPECT_EQ(compile(request).code(), compile(request).code());
}

}  // namespace
}  // namespace kiln::test
