// Device code has the standard headers that it has under nvcc, with the host's types and values.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <optional>
#include <ratio>
#include <span>
#include <sstream>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

// A static_assert that the device gives `expression` the value that the host does.
std::string agreement(const std::string& expression, double value) {
  std::ostringstream text;
  text << "static_assert(double(" << expression << ") == " << std::hexfloat << value << ");\n";
  return text.str();
}

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): one expression is both text and a value.
#define AS_ON_HOST(...) agreement(#__VA_ARGS__, static_cast<double>(__VA_ARGS__))

std::string including(const Words& headers) {
  std::string text;
  for (const std::string& header : headers) text += "#include <" + header + ">\n";
  return text;
}

constexpr std::string_view all_headers =
    "algorithm array bit cassert cmath compare complex concepts cstdint functional iterator limits "
    "numbers numeric optional ratio span string_view tuple type_traits utility vector";

class StandardHeaders : public ::testing::Test {
 protected:
  [[nodiscard]] Artifact compile(const std::string& code, Words flags = {}) const {
    Request request = text_request(code);
    request.flags = std::move(flags);
    request.compiler = "nvrtc";  // Or else nvcc would make up for a fault in a stand-in.
    return client.compile(request);
  }

  Daemon daemon;
  Client client = daemon.client();
};

TEST_F(StandardHeaders, TypesAndValuesAreTheHosts) {
  using std::numeric_limits;
  std::string code = including({"cstdint", "cfloat", "climits", "cmath", "limits", "algorithm",
                                "array", "tuple", "stdio.h", "assert.h", "cstring"}) +
                     "using std::numeric_limits;\n";
  for (const std::string& check : {
           AS_ON_HOST(std::is_same_v<int64_t, long>),
           AS_ON_HOST(std::is_same_v<std::make_unsigned_t<long>, std::uint64_t>),
           AS_ON_HOST(std::is_same_v<std::decay_t<const int&>, std::common_type_t<char, short>>),
           AS_ON_HOST(std::is_same_v<decltype(std::pow(2, 0.5F)), decltype(std::sqrt(2))>),
           AS_ON_HOST(std::is_convertible_v<int*, void*> && std::is_signed_v<float>),
           AS_ON_HOST(std::is_same_v<decltype(std::pow(2.F, 2)), decltype(std::pow(2.F, 2.F))>),
           AS_ON_HOST(std::is_same_v<decltype(std::isnan(1.F)), bool>),
           AS_ON_HOST(sizeof(std::int_fast16_t)),
           AS_ON_HOST(sizeof(std::tuple<char, double, short, char>)),
           AS_ON_HOST(sizeof(std::array<short, 3>)),
           AS_ON_HOST(INT64_MIN),
           AS_ON_HOST(FLT_MAX),
           AS_ON_HOST(DBL_EPSILON),
           AS_ON_HOST(M_2_SQRTPI),
           AS_ON_HOST(INFINITY > FLT_MAX),
           AS_ON_HOST(numeric_limits<float>::denorm_min()),
           AS_ON_HOST(numeric_limits<double>::lowest()),
           AS_ON_HOST(numeric_limits<short>::min()),
           AS_ON_HOST(numeric_limits<unsigned>::max()),
           AS_ON_HOST(numeric_limits<std::uint64_t>::digits10),
           AS_ON_HOST(std::clamp(9, 1, std::max({2, 5, 3}))),
           AS_ON_HOST(std::get<1>(std::make_tuple(1, 2.5, 'c'))),
           AS_ON_HOST(std::make_index_sequence<7>::size()),
       })
    code += check;
  code += R"(
    __global__ void k(int64_t* out, std::array<int, 2> in) {
      assert(out);
      const auto [a, b] = in;
      auto [c, d] = std::make_tuple(a, 1.5f);
      std::tie(c, d) = std::make_tuple(b, std::exp(d));
      std::memcpy(out, &d, sizeof d);
      std::printf("%d", c);
    })";
  const Artifact artifact = compile(code);
  EXPECT_EQ(artifact.kernels().at(0).symbol, "_Z1kPlSt5arrayIiLm2EE");
  EXPECT_EQ(artifact.log(), "");
}

TEST_F(StandardHeaders, WhatIsConstexprOnTheHostGivesTheSameOnTheDevice) {
  using std::numeric_limits;
  std::string code = including(split(all_headers, ' ')) + "using std::numeric_limits;\n";
  // NOLINTBEGIN(*-avoid-c-arrays,bugprone-sizeof-*,*-math-missing-parentheses,*-implicit-bool-conversion,modernize-use-ranges)
  for (const std::string& check : {
           AS_ON_HOST(sizeof(std::array<int, 0>)),
           AS_ON_HOST(sizeof(std::optional<double>) + alignof(std::optional<short>)),
           AS_ON_HOST(sizeof(std::complex<double>) + alignof(std::complex<float>)),
           AS_ON_HOST(sizeof(std::span<int>) + sizeof(std::span<int, 3>) +
                      sizeof(std::string_view)),
           AS_ON_HOST(sizeof(std::tuple<int&, char, std::less<>, std::tuple<int, char>, char>)),
           AS_ON_HOST(sizeof(std::max_align_t) + sizeof(std::aligned_storage_t<5, 4>)),
           AS_ON_HOST(std::optional(3).value_or(4) + std::optional<int>().value_or(40)),
           AS_ON_HOST((std::optional(1) < 2) + 2 * (std::nullopt < std::optional(1)) +
                      4 * (std::optional<int>() >= std::optional(0))),
           AS_ON_HOST(std::norm(std::complex(1., 2.) * std::complex(3., -4.) - 1.)),
           AS_ON_HOST((std::conj(std::complex(1., 2.)) / std::complex(2., 4.) * 10.).imag() < -3.9),
           AS_ON_HOST(std::popcount(0xf0f1U) + 100 * std::countl_zero(std::uint8_t{3}) +
                      1000 * std::countr_zero(0UL)),
           AS_ON_HOST(std::bit_ceil(37U) + std::bit_floor(37U) +
                      std::rotr(std::uint16_t{0x1234}, 4)),
           AS_ON_HOST(std::bit_cast<unsigned>(numeric_limits<float>::signaling_NaN())),
           AS_ON_HOST(numeric_limits<char16_t>::max() + numeric_limits<bool>::max() +
                      numeric_limits<unsigned>::is_modulo),
           AS_ON_HOST(numeric_limits<long>::min()),
           AS_ON_HOST(numeric_limits<long>::digits10 + numeric_limits<float>::max_digits10 +
                      int{numeric_limits<double>::round_style}),
           AS_ON_HOST(std::numbers::inv_sqrtpi_v<float>),
           AS_ON_HOST(std::numbers::egamma),
           AS_ON_HOST(std::gcd(-12, 18U) + 100 * std::lcm(4, -6)),
           AS_ON_HOST(std::lerp(1.F, 3.F, 0.25F)),
           AS_ON_HOST(std::ratio_subtract<std::milli, std::ratio<4, -6>>::num),
           AS_ON_HOST(std::string_view("a.b.c").substr(1).rfind('.') +
                      10UL * (std::string_view("ab") < "b")),
           AS_ON_HOST(std::tuple_cat(std::tuple(1), std::pair(2, 3.5), std::array{4}) ==
                      std::tuple(1, 2, 3.5, 4)),
           AS_ON_HOST(std::tuple(1, 2) < std::tuple(1, 3.5) &&
                      std::array{2, 1} >= std::array{1, 9}),
           AS_ON_HOST(std::get<char>(std::tuple(1, 'a')) + std::get<1>(std::pair(1, 2))),
           AS_ON_HOST(std::apply(std::modulus<>(), std::pair(7, 4)) +
                      std::invoke(&std::pair<int, int>::second, std::pair(1, 20))),
           AS_ON_HOST(std::minmax({3, 1, 2}).second + std::cmp_less(-1, 1U) +
                      std::in_range<std::int8_t>(300)),
           AS_ON_HOST(std::is_invocable_r_v<long, std::negate<>, int> &&
                      !std::is_invocable_v<int, int>),
           AS_ON_HOST(std::extent_v<int[2][3], 1> + std::is_nothrow_move_assignable_v<int> +
                      std::is_aggregate_v<std::array<int, 1>>),
           AS_ON_HOST(std::same_as<std::common_type_t<char, float, long>, float> &&
                      std::unsigned_integral<bool>),
           AS_ON_HOST(std::to_integer<int>(std::byte{6} >> 1 | std::byte{8})),
           AS_ON_HOST((1 <=> 2) < 0 && (2. <=> 1.) == std::partial_ordering::greater),
           AS_ON_HOST([] {
             std::array a{5, 1, 4, 2, 9, 3};
             std::sort(a.rbegin(), a.rend());
             std::rotate(a.begin(), a.begin() + 2, a.end());
             const auto part = std::span(a).subspan<1, 4>();
             return std::accumulate(part.begin(), part.end(), 0,
                                    [](int x, int y) { return (10 * x) + y; });
           }()),
           AS_ON_HOST([] {
             std::array<int, 9> a{};
             std::iota(a.begin(), a.end(), 3);
             return std::upper_bound(a.begin(), a.end(), 7) - a.begin();
           }()),
           AS_ON_HOST([] {
             int a = 1;
             int b = 2;
             int c = 3;
             std::tie(a, b) = std::tie(b, c);
             std::tie(c, std::ignore) = std::pair(7, 8);
             return (100 * a) + (10 * b) + c;
           }()),
       })
    code += check;
  // NOLINTEND(*-avoid-c-arrays,bugprone-sizeof-*,*-math-missing-parentheses,*-implicit-bool-conversion,modernize-use-ranges)
  code += R"(
    using namespace std::literals;
    struct Key { int a; float b; auto operator<=>(const Key&) const = default; };
    __global__ void k(std::optional<int> a, std::complex<float> b, std::span<Key> c,
                      std::string_view d) {
      c[0].a = a.value() + std::popcount(c.size()) + (d == "x"sv) + (c[1] < c[2]);
      c[0].b = (b *= b).real() + std::fpclassify(b.imag()) + std::fma(b.real(), 2, 1);
    })";
  for (const char* toolchain : {"13.0", "12.9"}) {
    Request request = text_request(code);
    request.flags = {"-std=c++20"};
    request.toolchain = toolchain;
    request.compiler = "nvrtc";
    const Artifact artifact = client.compile(request);
    EXPECT_EQ(artifact.kernels().at(0).symbol,
              "_Z1kSt8optionalIiESt7complexIfESt4spanI3KeyLm18446744073709551615EE"
              "St17basic_string_viewIcSt11char_traitsIcEE");
    EXPECT_EQ(artifact.log(), "");
  }
}

TEST_F(StandardHeaders, WorkInEveryDialectWithTheNamespaceOpen) {
  const std::string code = including(split(all_headers, ' ')) + R"(
    using namespace std;
    struct Fixed {};
    namespace std { template <> struct numeric_limits<Fixed> { static constexpr int digits = 7; }; }
    __global__ void k(float* x, int n, size_t m) {
      *x = min(n, 1) + max(*x, 1.f) + min(m, m) + abs(n) + abs(*x) + sqrt(n) + sqrt(*x) + pow(n, 2) +
           pow(*x, *x) + isnan(*x) + isinf(n) + ldexp(n, n) + numeric_limits<const Fixed>::digits;
    })";
  for (const char* dialect : {"-std=c++11", "-std=c++14", "-std=c++17"})
    EXPECT_EQ(compile(code, {dialect}).log(), "") << dialect;

  // The stand-ins need C++14, which must not show.
  Request oldest = text_request("#include <type_traits>\n" + sized("__cplusplus % 100"));
  oldest.flags = {"-std=c++11"};
  EXPECT_EQ(size_in(client.compile(oldest)), 3);
}

TEST_F(StandardHeaders, ARareFunctionComesFromCudaStd) {
  const Artifact artifact =
      compile("#include <numeric>\n" + sized("std::midpoint(2, 8)"), {"-std=c++20"});
  EXPECT_EQ(size_in(artifact), 5);
}

TEST_F(StandardHeaders, AssertFollowsTheSourcesOwnNdebug) {
  const auto asserts = [&](const std::string& before) {
    const Artifact artifact = client.compile(
        text_request(before + "#include <cassert>\n" + storing("(assert(*out), 1)"), "compute_80"));
    return artifact.code().find("__assertfail") != std::string::npos;
  };
  EXPECT_TRUE(asserts(""));
  EXPECT_FALSE(asserts("#define NDEBUG\n"));
}

TEST_F(StandardHeaders, AUsersOwnCcclGetsTheHostsIntegers) {
  const TempDir dir;
  dir.write("cccl/cuda/std/cstdint", "typedef long long int64_t;\n");
  dir.write("cccl/cuda/own", "#include <cuda/std/cstdint>\nconstexpr int own = 3;\n");
  const std::string code =
      including({"cuda/own", "cstdint"}) + "__global__ void k(cuda::std::int64_t (*)[own]) {}\n";
  const Request request = file_request(dir.write("k.cu", code), {dir.path() + "/cccl"});
  EXPECT_EQ(client.compile(request).compiler(), "nvrtc");
  EXPECT_EQ(client.compile(request).kernels().at(0).symbol, "_Z1kPA3_l");
}

TEST_F(StandardHeaders, ALibraryLikeCutlassKeepsItsUnmarkedFunctions) {
  const TempDir dir;
  dir.write("include/cutlass/cutlass.h", R"(
    #ifdef __CUDACC_RTC__
    #include <cuda/std/cstdint>
    #endif
    template <class T> struct Limits { static T most() { return 7; } };)");
  const std::string code = including({"cstdint", "cutlass/cutlass.h"}) + R"(
    __global__ void k(int64_t* out) { *out = Limits<int64_t>::most(); })";
  const Request request = file_request(dir.write("k.cu", code), {dir.path("include")});
  EXPECT_EQ(client.compile(request).kernels().at(0).symbol, "_Z1kPl");
  EXPECT_EQ(client.compile(request).origin(), Origin::memory);
}

TEST_F(StandardHeaders, NvccsDialectIsFollowed) {
  const Artifact artifact = compile(R"(
    #ifndef __NVCC__
    #error This file is for nvcc.
    #endif
    __global__ void k(unsigned __int128* x, float* y) {
      __asm__ __volatile__("membar.gl;");
      *y = [] __device__(float z) { return fminf(z, __FLT_MAX__); }(*y);
      *x *= *x;
    })");
  EXPECT_EQ(artifact.kernels().at(0).symbol, "_Z1kPoPf");
}

TEST_F(StandardHeaders, TheToolkitsHeadersWorkBesideThem) {
  const Artifact artifact =
      compile(including({"cuda_pipeline.h", "cmath", "climits", "cuda/std/cstdint", "cuda.h",
                         "cuda_runtime.h", "cuda_runtime_api.h", "curand_kernel.h", "cub/cub.cuh",
                         "tuple"}) +
              "static_assert(std::is_same_v<cuda::std::uint64_t, unsigned long>);\n" +
              sized("sizeof(CUtensorMap) + sizeof(curandState) + cub::Log2<8>::VALUE"));
  EXPECT_EQ(size_in(artifact), 128 + 48 + 3);
  EXPECT_EQ(artifact.log(), "");
}

TEST_F(StandardHeaders, ThrustsDeviceSideWorks) {
  const Artifact artifact = compile(
      including({"thrust/complex.h", "thrust/extrema.h", "thrust/functional.h", "thrust/pair.h"}) +
      R"(
    __global__ void k(thrust::complex<float> z, thrust::pair<float*, char> out) {
      *out.first = thrust::max(abs(exp(z)), thrust::plus<float>()(1, 2));
    })");
  EXPECT_EQ(artifact.kernels().at(0).parameter_sizes.at(0), 8);
  EXPECT_EQ(artifact.log(), "");
}

TEST_F(StandardHeaders, NamesNeedNoIncludeAndLeaveTheSourcesOwnAlone) {
  const std::string own = "typedef char uint64_t;\n";
  EXPECT_TRUE(compile(own + sized("sizeof(uint64_t)")).notes().empty());
  EXPECT_EQ(size_in(compile(own + sized("sizeof(uint64_t) + sizeof(uint32_t) + sizeof(ushort) + "
                                        "CHAR_BIT + std::min(16, 17)"))),
            31);
}

TEST_F(StandardHeaders, AHostHeaderGoesToNvccAndOneThatIsNotInstalledIsAnError) {
  const std::string host = including({"vector", "unistd.h", "sys/time.h"});
  EXPECT_EQ(size_in(client.compile(text_request(host + sized("sizeof(timeval)")))), 16);
  EXPECT_ERROR(client.compile(text_request(host + "#include \"vectr.h\"\n" + sized("1"))),
               compile_failed, "source.cu:4", "vectr.h");
}

}  // namespace
}  // namespace kiln::test
