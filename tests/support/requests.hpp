#pragma once

#include <string>

#include <kiln/kiln.hpp>

namespace kiln::test {

/// A kernel `k` that stores `value`, a C++ expression.
inline std::string storing(const std::string& value) {
  return "extern \"C\" __global__ void k(int* out) { *out = " + value + "; }\n";
}

/// A kernel `k` whose one parameter has `size` bytes. The artifact then shows what the compiler
/// took that C++ expression to be, with no GPU.
inline std::string sized(const std::string& size) {
  return "struct Bytes { char bytes[" + size + "]; };\nextern \"C\" __global__ void k(Bytes) {}\n";
}

/// The size that a kernel from `sized` was compiled with.
inline unsigned size_in(const Artifact& artifact) {
  return artifact.kernels().at(0).parameter_sizes.at(0);
}

/// A source that instantiates 2^25 templates, and so passes any limit.
inline std::string runaway(int variety = 0) {
  return R"(
template <int D, int I> struct Fan {
  static constexpr int sum = Fan<D - 1, 2 * I>::sum ^ Fan<D - 1, 2 * I + 1>::sum;
};
template <int I> struct Fan<0, I> { static constexpr int sum = I; };
)" + storing("Fan<24, 0>::sum + " + std::to_string(variety));
}

/// Enough declarations to be worth a snapshot, at a fraction of the cost of a real library.
inline std::string bulk() {
  std::string text;
  for (int i = 0; i < 4000; ++i) {
    const std::string n = std::to_string(i);
    text += "struct S" + n + " { int a; __device__ int f(int x) { return a * x + " + n + "; } };\n";
  }
  return text;
}

inline Request text_request(std::string code, std::string target = "sm_90a") {
  return {.source = Source::text(std::move(code)), .target = std::move(target)};
}

inline Request file_request(std::string path, std::vector<std::string> include_dirs = {}) {
  return {.source = Source::file(std::move(path)),
          .target = "sm_90a",
          .include_dirs = std::move(include_dirs)};
}

}  // namespace kiln::test
