// C = A * B^T in half precision for sm_90a. As in DeepGEMM, it is built from the barriers, TMA
// copies and warpgroup MMAs of CUTLASS and CuTe. The benchmark compiles and loads it, once for each
// shape, and never launches it.
#pragma once

#include <cutlass/arch/barrier.h>
#include <cutlass/arch/reg_reconfig.h>
#include <cutlass/numeric_types.h>

#include <cute/arch/copy_sm90_desc.hpp>
#include <cute/arch/copy_sm90_tma.hpp>
#include <cute/arch/mma_sm90.hpp>
#include <cute/arch/mma_sm90_desc.hpp>

namespace bench {

using Half = cutlass::half_t;
using cute::TmaDescriptor;

// One warpgroup fetches tiles, and each of the other two multiplies 64 of a tile's rows.
constexpr int gemm_threads = 384;
constexpr int tile_m = 128;
constexpr int tile_k = 64;  // A row is then as wide as TMA's 128-byte swizzle.

template <int TileN, int Stages>
struct Pipeline {
  alignas(1024) Half a[Stages][tile_m * tile_k];
  alignas(1024) Half b[Stages][TileN * tile_k];
  cutlass::arch::ClusterTransactionBarrier full[Stages];
  cutlass::arch::ClusterBarrier empty[Stages];
};

__device__ inline cute::GmmaDescriptor describe(const Half* rows) {
  cute::GmmaDescriptor descriptor;
  descriptor.bitfield.start_address_ = cute::cast_smem_ptr_to_uint(rows) >> 4;
  descriptor.bitfield.stride_byte_offset_ = 8 * tile_k * sizeof(Half) >> 4;
  descriptor.bitfield.layout_type_ = 1;  // The 128-byte swizzle.
  return descriptor;
}

template <class Mma, int... Index>
__device__ void multiply(const Half* a, const Half* b, float* sums,
                         cute::integer_sequence<int, Index...>) {
  Mma::fma(describe(a), describe(b), sums[Index]...);
}

template <int K, int TileN, int Stages>
__device__ void fetch_tiles(Pipeline<TileN, Stages>& pipeline, const TmaDescriptor& a,
                            const TmaDescriptor& b) {
  constexpr auto hint = static_cast<cute::uint64_t>(cute::TMA::CacheHintSm90::EVICT_NORMAL);
  for (int step = 0; step < K / tile_k; ++step) {
    const int stage = step % Stages;
    pipeline.empty[stage].wait((step / Stages + 1) % 2);
    pipeline.full[stage].arrive_and_expect_tx(sizeof pipeline.a[0] + sizeof pipeline.b[0]);
    auto* full = reinterpret_cast<cute::uint64_t*>(&pipeline.full[stage]);
    cute::SM90_TMA_LOAD_2D::copy(&a, full, hint, pipeline.a[stage], step * tile_k,
                                 blockIdx.x * tile_m);
    cute::SM90_TMA_LOAD_2D::copy(&b, full, hint, pipeline.b[stage], step * tile_k,
                                 blockIdx.y * TileN);
  }
}

template <int N, int K, int TileN, int Stages>
__device__ void multiply_tiles(Pipeline<TileN, Stages>& pipeline, int m, Half* c) {
  using Tile = cute::Shape<cute::_64, cute::Int<TileN>, cute::Int<tile_k>>;
  using Mma = decltype(cute::SM90::GMMA::ss_op_selector<Half, Half, float, Tile>());
  constexpr int count = TileN / 2;
  const int first_row = threadIdx.x / 128 * 64;

  float sums[count] = {};
  for (int step = 0; step < K / tile_k; ++step) {
    const int stage = step % Stages;
    pipeline.full[stage].wait(step / Stages % 2);
    CUTE_UNROLL
    for (float& sum : sums) cute::warpgroup_fence_operand(sum);
    cute::warpgroup_arrive();
    CUTE_UNROLL
    for (int k = 0; k < tile_k; k += 16) {
      multiply<Mma>(pipeline.a[stage] + first_row * tile_k + k, pipeline.b[stage] + k, sums,
                    cute::make_integer_sequence<int, count>());
    }
    cute::warpgroup_commit_batch();
    cute::warpgroup_wait<0>();
    CUTE_UNROLL
    for (float& sum : sums) cute::warpgroup_fence_operand(sum);
    pipeline.empty[stage].arrive();
  }

  const int lane = threadIdx.x % 32;
  CUTE_UNROLL
  for (int i = 0; i < count; ++i) {
    const int row = blockIdx.x * tile_m + threadIdx.x / 32 * 16 + lane / 4 + i / 2 % 2 * 8;
    const int column = blockIdx.y * TileN + i / 4 * 8 + lane % 4 * 2 + i % 2;
    if (row < m && column < N) c[static_cast<long long>(row) * N + column] = Half(sums[i]);
  }
}

// A is m x K, B is N x K and C is m x N, all row-major. Dynamic shared memory holds the Pipeline.
template <int N, int K, int TileN, int Stages>
__device__ void gemm(int m, const TmaDescriptor& a, const TmaDescriptor& b, Half* c) {
  static_assert(K % tile_k == 0);
  extern __shared__ __align__(1024) char storage[];
  auto& pipeline = *reinterpret_cast<Pipeline<TileN, Stages>*>(storage);
  if (threadIdx.x < Stages) {
    pipeline.full[threadIdx.x].init(1);
    pipeline.empty[threadIdx.x].init(256);
    cutlass::arch::fence_barrier_init();
  }
  __syncthreads();

  if (threadIdx.x < 256) {
    cutlass::arch::warpgroup_reg_alloc<232>();
    multiply_tiles<N, K>(pipeline, m, c);
  } else {
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (threadIdx.x == 256) fetch_tiles<K>(pipeline, a, b);
  }
}

}  // namespace bench
