#pragma once

#include <kiln/kiln.hpp>

/// Calls with a null stream, from a file that is built as by `nvcc -default-stream per-thread`.
namespace kiln::test::per_thread {

void launch(const Kernel& kernel);
void launch_pointers(const Kernel& kernel);
void sum(const Ops& ops, const float* in, float* out);

}  // namespace kiln::test::per_thread
