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

inline Request text_request(std::string code, std::string target = "sm_90a") {
  return {.source = Source::text(std::move(code)), .target = std::move(target)};
}

inline Request file_request(std::string path, std::vector<std::string> include_dirs = {}) {
  return {.source = Source::file(std::move(path)),
          .target = "sm_90a",
          .include_dirs = std::move(include_dirs)};
}

}  // namespace kiln::test
