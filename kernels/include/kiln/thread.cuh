// Where the calling thread stands in its warp, block and grid. Blocks and grids of any shape are
// numbered as one line, x fastest, which is also how the hardware packs threads into warps.
#pragma once

#if __cplusplus < 201703L
#error "Kiln's device headers need C++17 or later. Drop the -std flag."
#endif

namespace kiln {

/// The lanes of a full warp. Unlike `warpSize`, it is a constant expression.
/// An enumerator, because NVRTC would emit a `constexpr` variable into every module.
enum : unsigned { warp_size = 32 };

/// This thread's place in its block, below `block_size()`.
__device__ inline unsigned thread_rank() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

/// The threads in a block.
__device__ inline unsigned block_size() {
  return blockDim.x * blockDim.y * blockDim.z;
}

/// This block's place in the grid, below `block_count()`.
__device__ inline unsigned long long block_index() {
  return blockIdx.x + 1ULL * gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

/// The blocks in the grid, which can be more than 2^32.
__device__ inline unsigned long long block_count() {
  return 1ULL * gridDim.x * (gridDim.y * gridDim.z);
}

/// This warp's place in its block, below `warp_count()`.
__device__ inline unsigned warp_index() {
  return thread_rank() / warp_size;
}

/// The warps in a block, a partial last one included.
__device__ inline unsigned warp_count() {
  return (block_size() + warp_size - 1) / warp_size;
}

/// This thread's place in its warp, below `lane_count()`.
__device__ inline unsigned lane_index() {
  return thread_rank() % warp_size;
}

/// The threads in this warp. Only a block's last warp can have fewer than `warp_size`.
__device__ inline unsigned lane_count() {
  return ::min(warp_size, block_size() - warp_index() * warp_size);
}

}  // namespace kiln
