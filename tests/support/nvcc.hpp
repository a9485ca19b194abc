#pragma once

#include <algorithm>

#include "base/file.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {

inline Request with_nvcc(Request request) {
  request.compiler = "nvcc";
  return request;
}

inline Request nvcc_request(std::string code, std::string target = "sm_90a") {
  return with_nvcc(text_request(std::move(code), std::move(target)));
}

/// The nvcc of the toolkit that a daemon with this environment prefers.
inline std::string first_nvcc() {
  const std::vector<std::string> places = first_toolkit().nvcc_places;
  const auto found = std::ranges::find_if(
      places, [](const std::string& path) { return stamp_of(path).has_value(); });
  if (found == places.end()) throw std::runtime_error("These tests need nvcc; run ./dev setup");
  return *found;
}

/// The names of an artifact's kernels, sorted.
inline std::vector<std::string> kernel_names(const Artifact& artifact) {
  std::vector<std::string> names;
  for (const KernelInfo& kernel : artifact.kernels()) names.push_back(kernel.name);
  std::ranges::sort(names);
  return names;
}

}  // namespace kiln::test
