#pragma once

#include <string>

namespace kiln::test {

/// Unused variables with a library's names. They cost far less to compile than its headers.
inline std::string ballast() {
  std::string source = "namespace cuda { namespace __4 {\n";
  for (int i = 0; i < 100; ++i) {
    const std::string number = std::to_string(i);
    source += "__device__ char zero" + number + "; __device__ long long set" + number + " = 7;\n";
  }
  return source + "__device__ long long* pointer = &set3;\n} }\n";
}

// Each kernel below takes 128 threads in one block, and the first 256 ints that `io` points to.

/// Every kind of variable, and library variables that are used, or only pointed to.
constexpr const char* kernels_with_variables = R"(
namespace cuda { namespace __4 {
__device__ int table[4] = {5, 6, 7, 8};
__device__ int leaf = 11;
__device__ int* branch = &leaf;
__device__ int behind_constant = 13;
__device__ char odd = 1;
__device__ __align__(256) int aligned[2] = {17, 19};
} }
__device__ int only_read = 2;
__device__ int only_written;
__device__ int unused_zero;
__device__ int unused_set = 3;
__device__ int pointed_to = 4;
static __device__ int file_local = 5;
namespace nv { __device__ int in_a_library_namespace = 6; }
template <class T> __device__ T generic = 7;
__constant__ int constant_read = 8;
__constant__ int constant_unused = 9;
__managed__ int managed_read = 10;
__managed__ int managed_unused = 11;
__device__ int* pointer = &pointed_to;
__device__ int** root = &cuda::__4::branch;
__constant__ int* constant_pointer = &cuda::__4::behind_constant;

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? only_read : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int count(int n) { static int calls; return n + (atomicAdd(&calls, 1) >= 0); }
__device__ int (*functions[2])(int) = {fibonacci, count};

__global__ void variables(int* io) {
  only_written = 21;
  io[threadIdx.x] = only_read + *pointer + **root + *constant_pointer + constant_read + managed_read + file_local +
                    generic<int> + cuda::__4::table[threadIdx.x % 4];
}
__global__ void alignment(int* io) {
  int* volatile address = cuda::__4::aligned;
  io[threadIdx.x] = address[threadIdx.x % 2] + cuda::__4::odd + int(reinterpret_cast<size_t>(address) % 256);
}
__global__ void calls(int* io) {
  io[threadIdx.x] = functions[threadIdx.x % 2](threadIdx.x % 8) + fibonacci(5) + "text"[threadIdx.x % 4];
  if (io[200] < 0) printf("%d\n", io[201]);
}
// Large arguments make sin read a table of the maths library.
__global__ void maths(int* io) {
  const float x = io[threadIdx.x] + 0.3f, tiny = x * 1e-39f;
  io[threadIdx.x] = __float_as_int(sinf(x * 1e9f) + float(sin(x * 1e15)) + sqrtf(x) / (x * x + 0.7f));
  io[threadIdx.x + 128] = __float_as_int(tiny * 0.5f);
}
)";

constexpr const char* library_kernels = R"(
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
namespace cg = cooperative_groups;

__global__ void warp_sum(int* io) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  io[threadIdx.x] = cg::reduce(warp, io[threadIdx.x], cg::plus<int>());
}
__global__ void grid_sync(int* io) {
  io[threadIdx.x + 128] = 3 * io[threadIdx.x];
  cg::this_grid().sync();
  io[threadIdx.x] = io[255 - threadIdx.x];
}
__global__ void block_sum(int* io) {
  using Reduce = cub::BlockReduce<float, 128>;
  __shared__ Reduce::TempStorage storage;
  const float sum = Reduce(storage).Sum(io[threadIdx.x] / 7.0f);
  if (threadIdx.x == 0) io[0] = __float_as_int(sum);
}
__global__ void block_scan(int* io) {
  using Scan = cub::BlockScan<int, 128>;
  __shared__ Scan::TempStorage storage;
  Scan(storage).InclusiveSum(io[threadIdx.x], io[threadIdx.x]);
}
__global__ void atomics(int* io) {
  cuda::atomic_ref<int, cuda::thread_scope_device>(io[200]).fetch_add(io[threadIdx.x]);
  cuda::atomic_ref<int>(io[201]).fetch_max(threadIdx.x * 5);
}
)";

}  // namespace kiln::test
