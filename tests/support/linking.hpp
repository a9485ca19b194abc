#pragma once

#include <string>

#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {

/// A kernel `k` that stores what another file's `value` gives.
inline const std::string stores_value = "__device__ int value();\n" + storing("value()");

/// That other file.
inline std::string giving(const std::string& value) {
  return "__device__ int value() { return " + value + "; }\n";
}

inline Request linking(std::string code, std::vector<Source> link) {
  Request request = text_request(std::move(code));
  request.link = std::move(link);
  return request;
}

/// Whether the code is what NVRTC by itself makes of a whole program that stores `value`.
inline bool stores(const Artifact& artifact, int value) {
  return instructions_of(artifact.code()) ==
         instructions_of(compile_with_raw_nvrtc(storing(std::to_string(value)), artifact.target()));
}

/// Each floating-point flag changes what the function does, and the kernel too.
inline const std::string arithmetic_kernel = R"(
  __device__ float mix(float a, float b);
  extern "C" __global__ void k(const float* in, float* out) {
    const float a = in[2 * threadIdx.x], b = in[2 * threadIdx.x + 1];
    out[2 * threadIdx.x] = mix(a, b);
    out[2 * threadIdx.x + 1] = b / a + sqrtf(fabsf(a)) * b;
  })";
inline const std::string arithmetic_function = R"(
  __device__ float mix(float a, float b) { return a * b + a / b + sqrtf(fabsf(b)) + a * expf(-fabsf(b)); })";

inline const std::vector<std::vector<std::string>> floating_point_flags = {
    {},
    {"--fmad=false"},
    {"--ftz=true"},
    {"--prec-div=false"},
    {"--prec-sqrt=false"},
    {"--use_fast_math"},
    {"--ftz=false", "--use_fast_math"},
    {"--use_fast_math", "--prec-div=true", "--fmad=false"}};

}  // namespace kiln::test
