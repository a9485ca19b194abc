#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Adds the class Tuner to kiln._core.
void bind_tuner(nanobind::module_& module);

}  // namespace kiln::python
