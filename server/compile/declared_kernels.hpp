#pragma once

#include <string>
#include <vector>

#include "proto/source/source_set.hpp"

namespace kiln::server {

/// A `__global__` function as its source spells it.
struct DeclaredKernel {
  std::string name;        ///< With its namespaces: `demo::scale`.
  std::string parameters;  ///< `(float* out, int n)`.
  bool is_template = false;

  bool operator==(const DeclaredKernel&) const = default;
};

/// For messages only: it goes by the text, so it ignores `#if` and misses what macros declare.
std::vector<DeclaredKernel> declared_kernels(const proto::SourceSet& sources);

}  // namespace kiln::server
