#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "proto/source/lexer.hpp"
#include "server/adapt/host_code.hpp"
#include "tests/support/sources.hpp"

namespace kiln::server {
namespace {

const std::string refusal = "@0/a.cu:1: error: host variables are not allowed in JIT mode\n";

Job job_of(const std::string& text) {
  Job job;
  job.sources.main = "@0/a.cu";
  test::put(job.sources, "@0", {});
  test::put(job.sources, "@0/a.cu", {std::make_shared<proto::Contents>(text), {}});
  return job;
}

const std::string& text_of(const Job& job) {
  return job.sources.entries.find("@0/a.cu")->second.contents->text();
}

std::string spelling(std::string_view text) {
  std::string words;
  proto::Lexer lexer(text);
  for (auto token = lexer.next(); !token.raw.empty(); token = lexer.next())
    words += token.text() + ' ';
  return words;
}

struct Case {
  std::string source;
  std::optional<std::string> left = {};  ///< Nothing if the source must not change.
  std::string errors = {};
};

std::vector<Case> cases() {
  return {
      {"int n; __global__ void k() {} int main() { k<<<1, 1>>>(); }", "__global__ void k() {}"},
      {"void f() { puts(\"}\"); /* } */ g(R\"(}\n)\", '}'); }\nconst int c = 1;",
       "const int c = 1;"},
      {"namespace a::b { extern \"C\" { __host__ void f() {} __constant__ int c; } }",
       "namespace a::b { extern \"C\" { __constant__ int c; } }"},
      {"template <class T, int N = 2> std::vector<T> f(T x = {}) { return {}; }", ""},
      {"void f() {\n#pragma unroll\nfor (;;) {}\n#define A 1\n}", "#define A 1"},
      {"void f() {\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n}}", "#if A\n#else\n#endif"},
      {"#if 0\n{ don't\n#endif\nvoid f() {}", "#if 0\n{ don't\n#endif"},
      {"#define K(n) __global__ void n() {}\nK(a)\nvoid f() {}",
       "#define K(n) __global__ void n() {}\nK(a)"},
      {"\nFILE* f() {} static DWORD g() {} inline bool __load() {} int N = 1; extern enum E e;",
       ""},
      {"void check(int) {}\n#define check(x) { check(x); }", "#define check(x) { check(x); }"},
      {"\nvoid CUDART_CB done(cudaStream_t) {}", ""},
      // What device code could pick keeps its declaration.
      {"int f(int) { return 1; } __device__ int f(long) { return f(1); }",
       "int f(int); __device__ int f(long) { return f(1); }"},
      {"struct S { int a; __host__ S() : a{1} {} virtual void v() { x(); } __device__ S(int) {} };",
       "struct S { int a; S(); virtual void v() { for (;;) __trap(); } __device__ S(int) {} };"},
      {"int main() try { f(); } catch (E&) { g(); } catch (...) {} enum { a };", "enum { a };"},
      {"#if A\nextern \"C\"\n#endif\nvoid f() {}", "#if A\n#endif", "@0/a.cu:4: error: X\n"},
      {"#if A\nint wmain() {\n#else\nint main() {\n#endif\n}", "#if A\n#else\n#endif",
       "@0/a.cu:4: error: X\n"},
      {"template <class T> requires(sizeof(T) > 1) void f(T) {} int a = 1 << 2, b = g<1, 2>();",
       ""},
      {"static struct S { int a; } s, t; enum E { x } e = x; __global__ void k(S, E) {}",
       "struct S { int a; }; enum E { x }; __global__ void k(S, E) {}"},
      // A macro that fails is written out, unless an argument would miss its expansion.
      {"#define M(n, ...) void n##_f() { g(#n, ##__VA_ARGS__); }\nM(a, 1, 2) M(b,)",
       "#define M(n, ...) void n##_f() { g(#n, ##__VA_ARGS__); }\n"
       "void a_f() { g(\"a\", 1, 2); } void b_f() { g(\"b\"); }",
       "@0/a.cu:2: error: X\n"},
      {"#define P(n) f##n\n#define N 4\n#define M(n) void P(n)() {}\nM(N)",
       {},
       "@0/a.cu:4: error: X\n"},
      {"#if A\n#define M void f() {}\n#else\n#define M ;\n#endif\nM", {}, "@0/a.cu:6: error: X\n"},
      {"struct S { void f(); }; void S::f() {} S operator+(S, S) { return {}; }",
       "struct S { void f(); }; S operator+(S, S);"},
      {"template <class> __device__ void f() {} template <> __host__ void f<int>() {}",
       "template <class> __device__ void f() {} template <> void f<int>();"},
      // A type goes only if it fails and device code cannot need it.
      {"struct H {\nX x; };\nusing P = H*;\nstruct Fine {};", "struct Fine {};",
       "@0/a.cu:2: error: X\n"},
      {"struct H {\nX x; };\n__global__ void k(H) {}", {}, "@0/a.cu:2: error: X\n"},
      {"struct S {\nS(X);\nvirtual void v(X);\n};\n__device__ S* s;",
       "struct S { __device__ S(char (*)[12], char***); virtual __device__ void kiln_ignored_17() "
       "{} };"
       "__device__ S* s;",
       "@0/a.cu:2: error: X\n@0/a.cu:3: error: X\n"},
      {"constexpr int f() { return 1; } const int n = f(); __device__ int a[n];"},
      {"struct S { S() {} ~S() {} }; __global__ void k() { S s; }"},
      {"__device__ int f(); int f() { return 1; } __global__ void k() { f(); }"},
      {"#define D __device__\n#define HD __host__ D\nHD int f() { return 1; }"},
      {"\nTHEIR_DEVICE int f() { return 1; }"},
      {"#if A\n__device__\n#endif\nint f() { return 1; }"},
      {"#if A\nvoid f() {\n#else\n__global__ void f() {\n#endif\n}"},
      {"void f() {\n#include \"body.h\"\n}"},
      {"void f() {} }"},
      {"enum class F : int; \nint THEIR_DEVICE f() {} static THEIR_KERNEL(k) {}"},
      {"int n; namespace a { __device__ int n; } __device__ int f() { return n; }"},
  };
}

TEST(HostCode, GoesAndLeavesAllThatDeviceCodeDependsOn) {
  for (const Case& row : cases()) {
    const Job job = job_of(row.source);
    const auto adapted = ignore_host_code(job, refusal + row.errors);
    EXPECT_EQ(spelling(text_of(adapted ? adapted->job : job)),
              spelling(row.left.value_or(row.source)))
        << row.source;
  }
}

TEST(HostCode, StaysWhenTheLogPointsElsewhere) {
  const Job job = job_of("void f() {}\n__global__ void k() { typo; }");
  EXPECT_FALSE(ignore_host_code(job, "@0/a.cu:2: error: identifier \"typo\" is undefined\n"));
  EXPECT_FALSE(ignore_host_code(job, refusal + "@0/a.cu:2: catastrophic error: no such file\n"));
  EXPECT_TRUE(ignore_host_code(job, refusal));
}

TEST(HostCode, EditsKeepTheLinesOfMutatedSources) {
  const std::vector<Case> rows = cases();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto any_source = [&] { return rows[random() % rows.size()].source; };
  int helped = 0;
  for (int run = 0; run < 2000; ++run) {
    std::string text = any_source() + '\n' + any_source();
    for (auto edits = random() % 4; edits > 0; --edits) {
      const std::string other = any_source();
      const std::string piece = other.substr(random() % other.size(), random() % 12);
      const std::size_t at = random() % (text.size() + 1);
      text.replace(at, random() % 6, piece);
    }
    Job job = job_of(text);
    const std::string log = refusal + "@0/a.cu:2: error: X\n@0/a.cu:3: error: X\n";
    for (int round = 0; round < 4; ++round) {
      auto adapted = ignore_host_code(job, log);
      if (!adapted) adapted = disable_host_code(job, log);
      if (!adapted) break;
      job = std::move(adapted->job);
      ++helped;
    }
    ASSERT_EQ(std::ranges::count(text_of(job), '\n'), std::ranges::count(text, '\n')) << text;
  }
  EXPECT_GT(helped, 500);
}

}  // namespace
}  // namespace kiln::server
