// Files that hold host code beside their kernels. docs/sources.md describes this.

#include <gtest/gtest.h>

#include <algorithm>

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

struct Kind {
  std::string device;  ///< What the source comes to, with no host code.
  std::string whole;
};

std::vector<Kind> kinds() {
  const std::string kernel = "__global__ void k(int* o) { *o = 1; }\n";
  return {
      // Macros, of libraries that are not here and of the user's.
      {kernel, "#include <torch/extension.h>\n" + kernel + R"(
        torch::Tensor run(torch::Tensor a) { k<<<1, 1>>>(a.data_ptr<int>()); return a; }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
        INSTANTIATE_TEST_SUITE_P(All, Sizes, ::testing::Values(1, 2));)"},
      {kernel, R"(#define OP(name, value) __global__ void name(int* o) { *o = value; } \
        extern "C" void run_##name(int* o) { name<<<1, 1>>>(o); }
        OP(k, 1))"},
      // Globals of every form, and what refers to the host's library.
      {kernel, R"(#include <map>
        std::vector<int> v{1, 2}, w(4);
        const std::string o = "named like a parameter";
        auto twice = [](int a) { return 2 * a; };
        struct { int a; } anonymous;
        using std::cout;
        namespace fs = std::filesystem;
        static_assert(sizeof(std::string) > 1, "");
        template class std::vector<int>;
        struct V {};
        template <> struct std::hash<V> { size_t operator()(V) const { return 0; } };
        struct Failure : std::runtime_error { using std::runtime_error::runtime_error; };
        __host__ __device__ void show(int a) { std::cout << a; })" +
                   ('\n' + kernel)},
      // Types that only share a name with something in device code.
      {"__global__ void k(int* data, int list) { *data = list; }", R"(
        struct data { std::string text; };
        typedef std::vector<int> list;
        __global__ void k(int* data, int list) { *data = list; })"},
      // Host members of a shared struct.
      {"template <class T> struct B { T* p; struct Log* log; int n; };"
       "__global__ void k(B<int> b) { *b.p = b.n; }",
       R"(
        template <class T> struct B {
          T* p; std::ostream* log; int n;
          static std::vector<int> all;
          using Host = std::vector<T>;
          explicit B(const Host& host) : n(host.size()) {}
          friend std::ostream& operator<<(std::ostream& out, const B& b) { return out << b.n; }
          template <class U> void fill(const std::vector<U>&);
        };
        template <class T> template <class U> void B<T>::fill(const std::vector<U>&) {}
        __global__ void k(B<int> b) { *b.p = b.n; })"},
      {"struct B { void* table; int n; }; __global__ void k(B* b) { b->n = sizeof(B); }", R"(
        struct B { virtual void print(std::ostream&) const {} int n; };
        __global__ void k(B* b) { b->n = sizeof(B); })"},
      // A host class that device code uses only for its constants and types.
      {"struct S { struct P { int a; }; }; __global__ void k(S::P p, int* o) { *o = p.a + 8; }", R"(
        class S {
         public:
          S(); ~S();
          enum { n = 8 };
          struct P { int a; };
         private:
          std::vector<int> host;
        };
        __global__ void k(S::P p, int* o) { *o = p.a + S::n; })"},
      {"struct S { struct P { int a; }; }; __global__ void k(S::P p, int* o) { *o = p.a + 1; }", R"(
        struct S { std::mutex lock; struct P { int a; } p; enum Mode { off, on } mode; };
        __global__ void k(S::P p, int* o) { *o = p.a + S::on; })"},
      // A pointer to a host class is no `void*`.
      {"struct B { int* log; }; __global__ void k(B b, int* o) { *o = 2; }", R"(
        struct B { std::ostream* log; };
        static __device__ int pick(void*) { return 1; }
        template <class T> __device__ int pick(T*) { return 2; }
        __global__ void k(B b, int* o) { *o = pick(b.log); })"},
      // A macro of the toolkit's, with a fallback for other compilers.
      {"__launch_bounds__(64) " + kernel, R"(
        #ifndef __CUDACC__
        #define __launch_bounds__(threads)
        #endif
        #define RUN(name) void name() {}
        RUN(run)
        __launch_bounds__(64) )" + kernel},
  };
}

TEST_F(HostCode, OfEveryKindLeavesTheCodeOfTheSourceWithoutIt) {
  for (const Kind& kind : kinds()) {
    SCOPED_TRACE(kind.whole);
    EXPECT_EQ(compile(kind.whole).code(), compile(kind.device).code());
  }
}

TEST_F(HostCode, LeavesTheBytesOfTheHostsMembers) {
  struct Base {
    std::unique_ptr<int> a;
    std::shared_ptr<Base> b;
    std::vector<float> c;
    std::string d;
    std::vector<bool> packed;
    std::vector<std::string> words;
    std::vector<std::div_t> pairs;
    FILE* e;
    char f;
  };
  struct Derived : Base {
    char g;
  };
  EXPECT_EQ(size_in(compile(R"(
    typedef bool interior;
    struct Pair { int a, b; };
    struct Base {
      std::unique_ptr<int> a = nullptr; std::shared_ptr<Base> b; std::vector<float> c{1};
      std::string d; std::vector<interior> packed; std::vector<std::string> words;
      std::vector<Pair> pairs; FILE* e; char f;
    };
    struct Derived : Base { char g; };
    )" + sized("sizeof(Derived)"))),
            sizeof(Derived));
  EXPECT_EQ(size_in(compile("#include <string>\nusing namespace std;"
                            "struct S { vector<int> a; const string b; };" +
                            sized("sizeof(S)"))),
            sizeof(std::vector<int>) + sizeof(std::string));
}

TEST_F(HostCode, ThatALayoutOrAChoiceDependsOnIsAnErrorAtItsCause) {
  const std::string host = "struct S { std::ofstream file; int n; static const int c = 1; };\n";
  for (const std::string& source : Words{
           host + "__global__ void k(S* s) { s->n = S::c; }",
           host + storing("sizeof(S)"),
           "struct S { std::vector<their::flag> v; };\n" + storing("sizeof(S)"),
           "struct S { vector<int> v; };\n" + storing("sizeof(S)"),
           "struct S : std::ofstream { int n; };\n" + storing("sizeof(S)"),
           "typedef struct { std::ofstream file; int n; } S;\n" + storing("sizeof(S)"),
           "struct S { struct { std::ofstream file; }; int n; };\n" + storing("sizeof(S)"),
           "struct S { struct T { std::ofstream file; } t; int n; };\n" + storing("sizeof(S)"),
           "namespace a { using float4 = std::string; __global__ void k(float4*) {} }",
           "const int n = 1; namespace a { const int n = sizeof(std::string);" + storing("n") + '}',
           "template <class, class = int> struct T { enum { n }; }; template <class U> struct T<U, "
           "decltype(std::string(U()), 0)> { enum { n = 1 }; };" +
               storing("T<int>::n"),
       }) {
    EXPECT_ERROR(compile(source), compile_failed, "source.cu:1: error") << source;
  }
  EXPECT_ERROR(compile("static_assert(sizeof(int) == 3, \"\");\nint main() {}\n" + storing("1")),
               compile_failed, "static assertion failed");
}

TEST_F(HostCode, KeepsTheTemplatesThatItInstantiates) {
  const Artifact artifact = compile(R"(
    template <class T, int N> __global__ void k(T* o) { static_assert(N != 13); *o = N; }
    typedef unsigned word;
    constexpr int width = 3;
    const void* table[] = {(void*)k<word, 1>};
    template <int N> void launch(char* o) {
      constexpr int half = N / 2;
      if constexpr (half == 13) { k<char, 0><<<1, 1>>>(o); } else k<char, half><<<1, 1>>>(o);
    }
    template void launch<4>(char*);
    void start(float* o, int n) {
      using Wide = double;
      k<float, 4><<<1, n>>>(o);
      use(&k<Wide, 8>);
      launch<26>(nullptr);
      switch (n) { case 1: int const width = 5; k<short, width><<<1, 1>>>(nullptr); }
      use(k<std::string, 1>);
    #ifdef ABSENT
      use(&k<int, 16>);
    #endif
    })");
  std::vector<std::string> names;
  for (const KernelInfo& kernel : artifact.kernels()) names.push_back(kernel.name);
  std::ranges::sort(names);
  EXPECT_EQ(names, (Words{"k<char, 0>", "k<char, 2>", "k<double, 8>", "k<float, 4>", "k<short, 5>",
                          "k<unsigned int, 1>"}));
  EXPECT_SAYS(artifact.notes().back(), "could not keep k<std::string, 1>", "--kernel");
}

TEST_F(HostCode, NamesTheTemplatesThatItInstantiatesAndKilnCannot) {
  const Artifact artifact = compile(storing("1") + R"(
    template <class T> __global__ void deduced(T*) {}
    template <int> __global__ void in_method() {}
    template <int> __global__ void other() {}
    #define LAUNCH(n) other<n><<<1, 1>>>()
    template <class T> void launch(T*) { other<sizeof(T)><<<1, 1>>>(); }
    struct Runner { void run() { in_method<1><<<1, 1>>>(); } };
    void start(float* o) { deduced<<<1, 1>>>(o); LAUNCH(2); launch(o); })");
  EXPECT_SAYS(artifact.notes().at(0),
              "could not keep deduced, in_method, those of LAUNCH, those of launch.");
}

TEST_F(HostCode, IsNotWhatAKernelWithAMisspeltMarkIsTakenFor) {
  for (const std::string head :
       {"__gloabl__ void", "global void", "void __global", "__devcie__ int"}) {
    EXPECT_ERROR(compile(head + " lost(int*) {}\nint main() {}\n" + storing("1")), compile_failed,
                 "source.cu:1: error")
        << head;
  }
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
