// A kernel's name may use a type whose header the source does not include.

#include <gtest/gtest.h>

#include "tests/support/daemon.hpp"
#include "tests/support/nvcc.hpp"

namespace kiln::test {
namespace {

const std::string doubling =
    "template <class T> __global__ void k(T* x) { *x = T(float(*x) * 2); }\n";

TEST(ExpressionNeeds, TheHeaderOfACudaTypeComesByItself) {
  const Daemon daemon;
  for (const char* compiler : {"nvrtc", "nvcc"}) {
    Request request =
        text_request(doubling + "template <class T> __global__ void z(T* x) { *x *= *x; }");
    request.compiler = compiler;
    request.kernels = {"k<__half>", "k<__nv_bfloat16>", "k<__nv_fp8_e4m3>"};
    Words types;
    const Artifact artifact = daemon.client().compile(request);
    for (const KernelInfo& kernel : artifact.kernels())
      types.push_back(kernel.parameter_types.at(0));
    EXPECT_EQ(types, (Words{"__half*", "__nv_bfloat16*", "__nv_fp8_e4m3*"})) << compiler;
    request.kernels = {"z<cuda::std::complex<float>>"};
    EXPECT_EQ(daemon.client().compile(request).kernels().size(), 1) << compiler;
  }
}

TEST(ExpressionNeeds, ASourcesOwnTypeOfThatNameStaysItsOwn) {
  Request request =
      text_request("struct __half { char c[5]; };\ntemplate <class T> __global__ void k(T) {}");
  request.kernels = {"k<__half>"};
  EXPECT_EQ(size_in(Daemon().client().compile(request)), 5);
}

}  // namespace
}  // namespace kiln::test
