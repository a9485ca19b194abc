#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include <kiln/ops.hpp>

#include "bench/kernels/device_memory.cuh"

namespace kiln::bench {

/// As `Case` in driver/kernel_cases.py.
struct Case {
  std::string call;
  std::string type;
  std::size_t n = 0;
  std::size_t width = 0;  ///< Columns, or bins.
  std::string values;
};

/// Room for the largest case. A smaller one moves through it, so that it never finds its input in
/// the GPU's cache.
struct Arrays {
  static constexpr std::size_t elements = std::size_t{1} << 28;

  DeviceMemory in{4 * elements};
  DeviceMemory second_in{elements};  ///< Flags, or weights.
  DeviceMemory out{4 * elements};
  DeviceMemory expected{4 * elements};
};

/// One case's calls. Each queues its work on the default stream, for the elements from `at` on.
struct Contest {
  std::size_t element_bytes = 4;
  std::function<void(const Ops&, std::size_t at)> kiln;
  std::function<void(std::size_t at)> cub;  ///< Empty where CUB has no such call.
  /// Throws WrongResult unless the output is what `kiln` must leave there for `at` 0.
  std::function<void()> verify;
};

/// Draws new inputs, and works out the expected result.
Contest prepare(const Case& which, const Arrays& arrays);

}  // namespace kiln::bench
