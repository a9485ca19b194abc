#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>

/// The classes of kiln/_passing.py.
namespace kiln::python {

namespace nb = nanobind;

/// An array whose kernel knows its strides.
struct Strided {
  nb::object array;
};

/// A tensor map, and the array that a launch with it must be ordered with.
struct MappedArray {
  nb::object array;
  std::uintptr_t address = 0;
  std::array<std::byte, 128> map{};
};

void bind_passing(nb::module_& module);

}  // namespace kiln::python
