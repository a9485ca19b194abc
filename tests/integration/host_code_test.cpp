// Files that hold host code beside their kernels give the kernels that nvcc makes of them.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/nvcc.hpp"

namespace kiln::test {
namespace {

class HostCode : public ::testing::Test {
 protected:
  [[nodiscard]] Artifact compile(const std::string& code) const {
    return client.compile(text_request(code));
  }

  // Compiles `code` with Kiln, and holds its machine code to that of nvcc itself.
  [[nodiscard]] Artifact compile_as_nvcc_does(const std::string& code) const {
    const std::string file = dir.write("k.cu", code);
    Program nvcc({first_nvcc(), "-cubin", "-arch=sm_90a", "--expt-relaxed-constexpr", file, "-o",
                  dir.path("k.cubin")});
    Artifact artifact = client.compile(file_request(file));
    const Finished finished = nvcc.wait();
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_EQ(artifact.compiler(), "nvcc");
    EXPECT_EQ(instructions_of(artifact.code()), instructions_of(read_text(dir.path("k.cubin"))));
    return artifact;
  }

  TempDir dir;
  Daemon daemon;
  Client client = daemon.client();
};

// Each has one kernel. One compile takes them all, each in a namespace of its own.
Words kinds_of_host_code() {
  return {
      // Unmarked constexpr functions, and host members of a shared struct.
      R"(constexpr int blocks(int n, int b) { return (n + b - 1) / b; }
        struct Shape {
          char tag; int n;
          Shape(const char* text) : n(atoi(text)) {}
          __host__ void print(std::ostream& out) const { out << n; }
        };
        __global__ void k(int* o, Shape shape) { o[0] = blocks(o[1], shape.n); }
        const char* title = "demo";
        void run() { k<<<1, 32>>>(nullptr, Shape(title)); })",
      R"(template <class T> struct B {
          T* p; std::ostream* log; int n;
          static std::vector<int> all;
          using Host = std::vector<T>;
          explicit B(const Host& host) : n(host.size()) {}
          friend std::ostream& operator<<(std::ostream& out, const B& b) { return out << b.n; }
          template <class U> void fill(const std::vector<U>&);
        };
        template <class T> template <class U> void B<T>::fill(const std::vector<U>&) {}
        __global__ void k(B<int> b) { *b.p = b.n; })",
      R"(struct B { virtual void print(std::ostream&) const {} int n; };
        __global__ void k(B* b) { b->n = sizeof(B); })",
      // Macros that hold both kinds of code.
      R"(#define OP(name, value) __global__ void name(int* o) { *o = value; } \
        extern "C" void run_##name(int* o) { name<<<1, 1>>>(o); }
        OP(k, 1))",
      R"(#ifndef __CUDACC__
        #define __launch_bounds__(threads)
        #endif
        #define RUN(name) void name() {}
        RUN(run)
        __launch_bounds__(64) __global__ void k(int* o) { *o = 1; })",
      // Globals of every form, and types that only share a name with something in device code.
      R"(std::vector<int> v{1, 2}, w(4);
        const std::string o = "named like a parameter";
        auto twice = [](int a) { return 2 * a; };
        struct { int a; } anonymous;
        using std::cout;
        static_assert(sizeof(std::string) > 1, "");
        struct Failure : std::runtime_error { using std::runtime_error::runtime_error; };
        struct data { std::string text; };
        typedef std::vector<int> list;
        __global__ void k(int* data, int list, int* o) { *data = *o = list; })",
      // A host class that device code uses for its constants and types.
      R"(class S {
          std::vector<int> host;
         public:
          S(); ~S();
          enum { n = 8 };
          struct P { int a; } p;
        };
        __global__ void k(S::P p, int* o) { *o = p.a + S::n; })",
      // A pointer to a host class is no `void*`.
      R"(struct B { std::ostream* log; };
        static __device__ int pick(void*) { return 1; }
        template <class T> __device__ int pick(T*) { return 2; }
        __global__ void k(B b, int* o) { *o = pick(b.log); })",
      // Layouts and choices that depend on the host's library.
      R"(struct S { std::ofstream file; int n; static const int c = 1; };
        __global__ void k(S* s) { s->n = S::c + sizeof(S); })",
      "struct S : std::ofstream { int n; }; __global__ void k(S* s) { s->n = sizeof(S); }",
      "using float4 = std::string; __global__ void k(float4* s, float4** next) { *next = s + 1; }",
      R"(template <class, class = int> struct T { enum { n }; };
        template <class U> struct T<U, decltype(std::string(U()), 0)> { enum { n = 1 }; };
        __global__ void k(int* o) { *o = T<int>::n + 2 * T<const char*>::n; })",
      R"(const float two = 2;
        const float half = 1 / two;
        struct S { int a, b; };
        __global__ void k(int* out) {
          S s = {.a = 40, .b = 400};
          *out = s.a + ((S){s.b, 2}).a * half + 1000;
        })",
  };
}

TEST_F(HostCode, OfEveryKindGivesNvccsKernels) {
  std::string code = "#include <fstream>\n#include <iostream>\n#include <vector>\n";
  const Words kinds = kinds_of_host_code();
  for (int number = 0; const std::string& kind : kinds)
    code += concat("namespace kind", number++, " {\n", kind, "\n}\n");
  EXPECT_EQ(compile_as_nvcc_does(code).kernels().size(), kinds.size());
}

TEST_F(HostCode, LeavesTheBytesOfTheHostsMembers) {
  struct Base {
    std::unique_ptr<int> a;
    std::shared_ptr<Base> b;
    std::vector<float> c;
    std::string d;
    std::vector<bool> packed;
    FILE* e;
    char f;
  };
  struct Derived : Base {
    char g;
  };
  EXPECT_EQ(size_in(compile(R"(#include <memory>
    #include <string>
    #include <vector>
    using namespace std;
    typedef bool interior;
    struct Base {
      unique_ptr<int> a = nullptr; shared_ptr<Base> b; vector<float> c{1};
      string d; vector<interior> packed; FILE* e; char f;
    };
    struct Derived : Base { char g; };
    )" + sized("sizeof(Derived)"))),
            sizeof(Derived));
}

TEST_F(HostCode, KeepsEveryTemplateThatItInstantiates) {
  const Artifact artifact = compile_as_nvcc_does(R"(
    template <class T, int N> __global__ void k(T* o) { static_assert(N != 13); *o = N; }
    template <class T> __global__ void deduced(T*) {}
    template <int> __global__ void other() {}
    typedef unsigned word;
    constexpr int width = 3;
    const void* table[] = {(void*)k<word, 1>};
    template <int N> void launch(char* o) {
      constexpr int half = N / 2;
      if constexpr (half == 13) { k<char, 0><<<1, 1>>>(o); } else k<char, half><<<1, 1>>>(o);
    }
    template void launch<4>(char*);
    template <class T> void by_size(T*) { other<sizeof(T)><<<1, 1>>>(); }
    #define LAUNCH(n) other<n><<<1, 1>>>()
    struct Runner { void run() { other<1><<<1, 1>>>(); } };
    void use(void (*)(double*));
    void start(float* o, int n) {
      using Wide = double;
      k<float, 4><<<1, n>>>(o);
      use(&k<Wide, 8>);
      launch<26>(nullptr);
      switch (n) { case 1: int const width = 5; k<short, width><<<1, 1>>>(nullptr); }
      deduced<<<1, 1>>>(o); LAUNCH(2); by_size(o); Runner().run();
    #ifdef ABSENT
      use(&k<double, 16>);
    #endif
    })");
  EXPECT_EQ(kernel_names(artifact),
            (Words{"deduced<float>", "k<char, 0>", "k<char, 2>", "k<double, 8>", "k<float, 4>",
                   "k<short, 5>", "k<unsigned int, 1>", "other<1>", "other<2>", "other<4>"}));
}

TEST_F(HostCode, ThatIsWrongIsAnErrorAtItsLine) {
  for (const std::string line :
       {"__gloabl__ void lost(int*) {}", "struct S { std::vector<their::flag> v; };",
        "static_assert(sizeof(int) == 3, \"\");"}) {
    EXPECT_ERROR(compile(line + "\nint main() {}\n" + storing("1")), compile_failed,
                 "source.cu:1: error", "This went to nvcc, since source.cu:2 defines main")
        << line;
  }
}

TEST_F(HostCode, IsAnErrorWhenDeviceCodeNeedsItAndNoOverloadStandsIn) {
  EXPECT_ERROR(compile("int pick(int) { return 1; }\n__device__ int pick(long) { return 2; }\n" +
                       storing("pick(*out)") + "int main() {}"),
               compile_failed, "source.cu:3: error", "__host__ function");
  EXPECT_ERROR(compile("int limit = 3;\nint main() {\n}\n" + storing("limit")), compile_failed,
               "source.cu:4: error", "limit");
}

}  // namespace
}  // namespace kiln::test
