#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

void bind_ops(nanobind::module_& module);

}  // namespace kiln::python
