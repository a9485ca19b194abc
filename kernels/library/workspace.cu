// Each load of this module is a new, zeroed Workspace, which a host can so get with no allocator.

#include <kiln/thread.cuh>

#include "stream_order.cuh"
#include "workspace.cuh"

__device__ Workspace workspace;

extern "C" __global__ void clear(unsigned long long* words, size_t n) {
  wait_for_earlier_kernel();
  const size_t step = kiln::block_count() * kiln::block_size();
  for (size_t i = kiln::block_index() * kiln::block_size() + kiln::thread_rank(); i < n; i += step)
    words[i] = 0;
}
