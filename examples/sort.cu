// Each block sorts its own keys, in an order that another file defines.

#include <cub/block/block_merge_sort.cuh>

__device__ bool before(float a, float b);

constexpr int threads = 128;
constexpr int keys_per_thread = 4;

extern "C" __global__ void __launch_bounds__(threads) sort(float* keys) {
  using Sort = cub::BlockMergeSort<float, threads, keys_per_thread>;
  __shared__ Sort::TempStorage storage;

  float* const mine = keys + (size_t{blockIdx.x} * threads + threadIdx.x) * keys_per_thread;
  float own[keys_per_thread];
  for (int i = 0; i < keys_per_thread; ++i) own[i] = mine[i];
  Sort(storage).StableSort(own, [](float a, float b) { return before(a, b); });
  for (int i = 0; i < keys_per_thread; ++i) mine[i] = own[i];
}
