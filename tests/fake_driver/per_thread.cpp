#define CUDA_API_PER_THREAD_DEFAULT_STREAM 1

#include "tests/fake_driver/per_thread.hpp"

namespace kiln::test::per_thread {

void launch(const Kernel& kernel) {
  kernel.launch({.grid = 1, .block = 1});
}

void launch_pointers(const Kernel& kernel) {
  kernel.launch_pointers({.grid = 1, .block = 1}, nullptr);
}

void sum(const Ops& ops, const float* in, float* out) {
  ops.sum(in, 1, out);
}

}  // namespace kiln::test::per_thread
