// y = a * x + y, for a grid and a block of any size and shape.

#include <kiln/thread.cuh>

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  // 64 bits, because the last step goes past n, which may be the largest int.
  const long long first = kiln::block_index() * kiln::block_size() + kiln::thread_rank();
  const long long step = kiln::block_count() * kiln::block_size();
  for (long long i = first; i < n; i += step) y[i] = a * x[i] + y[i];
}
