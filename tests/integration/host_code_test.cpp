// Files that hold host code beside their kernels. docs/sources.md describes this.

#include <gtest/gtest.h>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

class HostCode : public ::testing::Test {
 protected:
  [[nodiscard]] Artifact compile(const std::string& code, const std::string& header = "") const {
    return client.compile(
        {.source = Source::text(code).with_header("lib/span.h", header), .target = "compute_80"});
  }

  Daemon daemon;
  Client client = daemon.client();
};

TEST_F(HostCode, IsIgnoredAndTheInstructionsAreThoseOfTheStrippedSource) {
  const std::string kernel = R"(#include "lib/span.h"
    __global__ void k(int* o, Shape shape) { o[0] = blocks(Span(o[1], 9).lo, shape.n); }
  )";
  const Artifact whole = compile(kernel + R"(
    using namespace elsewhere;
    struct Timer { elsewhere::clock began; };
    const char* title = "demo";
    int main() { Timer timer; k<<<1, 32>>>(nullptr, Shape(title)); })",
                                 R"(
    constexpr int blocks(int n, int b) { return (n + b - 1) / b; }
    struct Span { int lo, hi; Span(int a, int b) : lo(a), hi(b) {} };
    struct Shape {
      char tag;
      int n;
      Shape(const char* text) : n(parse(text)) {}
      __host__ void print(elsewhere::stream& out) const { out << n; }
    };)");
  const Artifact stripped = compile(kernel, R"(
    __device__ constexpr int blocks(int n, int b) { return (n + b - 1) / b; }
    struct Span { int lo, hi; __device__ Span(int a, int b) : lo(a), hi(b) {} };
    struct Shape { char tag; int n; };)");
  EXPECT_EQ(whole.code(), stripped.code());
  EXPECT_SAYS(whole.notes().at(0), "ignored host code", "main");
}

TEST_F(HostCode, KeepsTheTemplatesThatItInstantiates) {
  const Artifact artifact = compile(R"(
    template <class T, int N> __global__ void k(T* o) { *o = N; }
    void start(float* o, int n) {
      k<float, 4><<<1, n>>>(o);
      use(&k<int, 8>);
    #ifdef ABSENT
      use(&k<int, 16>);
    #endif
    })");
  EXPECT_EQ(artifact.kernels().size(), 2);
  EXPECT_SAYS(artifact.code(), "_Z1kIfLi4EEvPT_", "_Z1kIiLi8EEvPT_");
}

TEST_F(HostCode, IsNamedWhenDeviceCodeNeedsItAndNoOverloadStandsIn) {
  EXPECT_ERROR(client.compile(text_request(
                   "int pick(int) { return 1; }\n__device__ int pick(long) { return 2; }\n" +
                   storing("pick(*out)"))),
               compile_failed, "If it needs pick, mark that __device__");
  EXPECT_ERROR(compile("int limit = 3;\nint main() {\n}\n" + storing("limit")), compile_failed,
               "source.cu:4:", "If it needs limit");
}

}  // namespace
}  // namespace kiln::test
