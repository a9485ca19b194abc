// Device code has the standard headers that it has under nvcc, with the host's types and values.

#include <gtest/gtest.h>

#include <array>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <limits>
#include <sstream>
#include <tuple>
#include <type_traits>
#include <utility>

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

class StandardHeaders : public ::testing::Test {
 protected:
  [[nodiscard]] Artifact compile(const std::string& code) const {
    return client.compile(text_request(code));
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
  EXPECT_EQ(artifact.notes().size(), 1);
}

TEST_F(StandardHeaders, TheToolkitsHeadersWorkBesideThem) {
  const Artifact artifact =
      compile(including({"cuda_pipeline.h", "cmath", "climits", "cuda/std/cstdint", "cuda.h",
                         "cuda_runtime.h", "curand_kernel.h", "cub/cub.cuh", "tuple"}) +
              "static_assert(std::is_same_v<cuda::std::uint64_t, unsigned long>);\n" +
              sized("sizeof(CUtensorMap) + sizeof(curandState) + cub::Log2<8>::VALUE"));
  EXPECT_EQ(size_in(artifact), 128 + 48 + 3);
  EXPECT_EQ(artifact.log(), "");
}

TEST_F(StandardHeaders, NamesNeedNoIncludeAndLeaveTheSourcesOwnAlone) {
  const std::string own = "typedef char uint64_t;\n";
  EXPECT_TRUE(compile(own + sized("sizeof(uint64_t)")).notes().empty());
  EXPECT_EQ(size_in(compile(own + sized("sizeof(uint64_t) + sizeof(uint32_t) + sizeof(ushort) + "
                                        "CHAR_BIT + std::min(16, 17)"))),
            31);
}

TEST_F(StandardHeaders, HostHeadersAreEmptyButAMisspeltOneIsAnError) {
  const std::string host =
      including({"iostream", "vector", "unistd.h", "sys/time.h", "cudnn.h", "GL/gl.h"});
  EXPECT_EQ(compile(host + sized("1")).notes().size(), 1);
  EXPECT_ERROR(compile(host + "#include \"vectr.h\"\n" + sized("1")), compile_failed, "vectr.h");
}

}  // namespace
}  // namespace kiln::test
