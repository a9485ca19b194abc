// What an artifact says of its kernels' parameters. Python converts arguments by it, so it may be
// silent, and never wrong.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

TEST(Parameters, HaveTheirTypesAndNamesWhereThoseAreCertain) {
  struct Case {
    std::string source;
    std::string types;
    std::string names;
    Words kernels = {};
    Words defines = {};
  };
  const std::string c = "\nextern \"C\" __global__ void k";
  const std::vector<Case> cases = {
      {"typedef double real; template <class, int> struct P { int i; }; namespace n { template "
       "<class T>"
       "__global__ void k(const T* __restrict__ in, real a, P<T, 2> p, unsigned) {} }",
       "float const*|double|P<float, 2>|unsigned int",
       "in|a|p|",
       {"n::k<float>"}},
      {"__global__ void k(int a) {} __global__ void k(float b, int c) {} __global__ void k(float "
       "d, char e) {}",
       "float|int",
       "",
       {"(void (*)(float, int)) k"}},
      {c + "(const float* __restrict__ x, long long unsigned n, size_t m, bool, unsigned char y[], "
           "float* const z) {}",
       "float const*|unsigned long long|unsigned long|bool|unsigned char*|float*", "x|n|m||y|z"},
      {"typedef float real; struct S {};" + c +
           "(real a, real* p, S s, float** q, int (*f)(int), float r[][4]) {}",
       "|void*||void*|void*|void*", "a|p|s|q||r"},
      {"typedef float real; template <class> struct B {};" + c +
           "(const real* a, B<const int>* b, B<int> const* d, const float4* v) {}",
       "void const*|void*|void const*|float4 const*", "a|b|d|v"},
      {"#define float int" + c + "(float a, float* p, short n) {}", "|void*|short", "a|p|n"},
      {c + "(int32_t a, int32_t* p) {}", "|void*", "a|p", {}, {"int32_t=float"}},
      {"typedef float int32_t; using half = short;" + c + "(int32_t a, half* p) {}", "|void*",
       "a|p"},
      {"#ifdef A" + c + "(int a) {}\n#else" + c + "(float a) {}\n#endif", "", ""},
      {c + "(\n#ifdef A\nunsigned\n#endif\nint a) {}", "", ""},
      {"#define K(name, T) extern \"C\" __global__ void name(T a) {}\n#ifdef A" + c +
           "(int a) {}\n#else\nK(k, float)\n#endif",
       "", ""},
      {"#ifdef A" + c + "(int a) {}\n#else\n#define k2 k" + c + "2(float a) {}\n#endif", "", ""},
      {"#define n *n" + c + "(float n) {}", "", "n"},
  };
  const Daemon daemon;
  for (const Case& each : cases) {
    Request request = text_request(each.source);
    request.kernels = each.kernels;
    request.defines = each.defines;
    const KernelInfo kernel = daemon.client().compile(request).kernels().at(0);
    EXPECT_EQ(join(kernel.parameter_types, "|"), each.types) << each.source;
    EXPECT_EQ(join(kernel.parameter_names, "|"), each.names) << each.source;
  }
}

}  // namespace
}  // namespace kiln::test
