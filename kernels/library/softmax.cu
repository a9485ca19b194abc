// Softmax of each row of a dense, row-major float matrix.
//
// A team of threads takes one row at a time: a cluster in `softmax_cluster`, a block in
// `softmax_block`. Memory traffic sets the speed. Nothing can be written until the whole row has
// been read, so what the team cannot keep in its registers is read twice, and a cluster has several
// blocks' worth of registers.
//
// Any grid, block and cluster gives the right answer. The fastest launch has a team for each row
// and a thread for every 32 columns. The defaults in kiln.yaml suit long rows: give a row of up to
// 32,768 columns a single block, no larger than it needs.
//
// `out` may be `in`, but must not overlap it otherwise. As in PyTorch, -inf gives 0, and a row that
// holds NaN, +inf or nothing but -inf becomes all NaN.

#include <kiln/block_reduce.cuh>
#include <kiln/cluster.cuh>
#include <kiln/cluster_reduce.cuh>
#include <kiln/thread.cuh>

// 1,024 threads leave each 64 registers, and half of those hold the row.
constexpr int max_block_size = 1024;
constexpr int vectors_per_thread = 8;

constexpr float minus_infinity = __builtin_bit_cast(float, 0xff800000U);
constexpr float lowest_float = __builtin_bit_cast(float, 0xff7fffffU);

// The softmax denominator of part of a row, as `sum * exp(max)` so that it cannot overflow.
struct Denominator {
  float max = lowest_float;  // Finite, or an entry of -inf would give exp(-inf - -inf), a NaN.
  float sum = 0;
};

struct Merge {
  __device__ Denominator operator()(Denominator a, Denominator b) const {
    const float max = fmaxf(a.max, b.max);
    return {max, a.sum * __expf(a.max - max) + b.sum * __expf(b.max - max)};
  }
};

// A thread's share of a stretch of the row: the vectors `first`, `first + stride` and so on, as far
// as they lie below `end`. The loops unroll, which is what keeps the array in registers.
struct Tile {
  // Loads the tile and leaves exp(x - max) in place of each x, where max is the tile's own.
  // A second read is marked as streaming, which leaves the cache to tiles that still await theirs.
  template <bool second_read>
  __device__ Denominator load(const float4* in, int first, int stride, int end) {
#pragma unroll
    for (int i = 0; i < vectors_per_thread; ++i) {
      vectors[i] = {minus_infinity, minus_infinity, minus_infinity, minus_infinity};
      if (first + i * stride < end) {
        vectors[i] = second_read ? __ldcs(in + first + i * stride) : in[first + i * stride];
      }
    }
    max = lowest_float;
#pragma unroll
    for (const float4& v : vectors) max = fmaxf(max, fmaxf(fmaxf(v.x, v.y), fmaxf(v.z, v.w)));
    float sum = 0;
#pragma unroll
    for (float4& v : vectors) {
      v = {__expf(v.x - max), __expf(v.y - max), __expf(v.z - max), __expf(v.w - max)};
      sum += (v.x + v.y) + (v.z + v.w);
    }
    return {max, sum};
  }

  // Writes the tile's softmax. Unlike `in`, `out` need not be aligned for vectors.
  __device__ void store(float* out, int first, int stride, int end, Denominator row) const {
    const float scale = __expf(max - row.max) / row.sum;
    const bool aligned = reinterpret_cast<size_t>(out) % sizeof(float4) == 0;
#pragma unroll
    for (int i = 0; i < vectors_per_thread; ++i) {
      if (first + i * stride >= end) break;
      const float4 v = vectors[i];
      const float4 result = {v.x * scale, v.y * scale, v.z * scale, v.w * scale};
      float* const to = out + 4 * (first + i * stride);
      if (aligned) {
        __stcs(reinterpret_cast<float4*>(to), result);  // Streaming: leaves the cache to `in`.
      } else {
        to[0] = result.x;
        to[1] = result.y;
        to[2] = result.z;
        to[3] = result.w;
      }
    }
  }

  float4 vectors[vectors_per_thread];
  float max;
};

// One row, as seen by `thread` of a team of `threads`; `reduce` merges the team's denominators.
// Each element is read and written by one thread only, which makes it safe in place.
template <class Reduce>
__device__ void softmax_row(const float* in, float* out, int columns, int thread, int threads,
                            Reduce reduce) {
  // The body is whole, aligned vectors. Up to three elements at either edge are left over.
  const int head =
      min(columns, int(-reinterpret_cast<size_t>(in) % sizeof(float4) / sizeof(float)));
  const int vectors = (columns - head) / 4;
  const int edges = columns - 4 * vectors;
  const auto edge_column = [&](int i) { return i < head ? i : i + 4 * vectors; };
  const auto* const body = reinterpret_cast<const float4*>(in + head);
  const int step = threads * vectors_per_thread;

  Denominator own;
#pragma unroll 1
  for (int i = thread; i < edges; i += threads) own = Merge{}(own, {in[edge_column(i)], 1});
  Tile tile;
  int first = thread;
  for (;; first += step) {
    own = Merge{}(own, tile.load<false>(body, first, threads, vectors));
    if (first + step >= vectors) break;
  }

  const Denominator row = reduce(own);

  // Backwards: the last tile is still in registers, and those before it may still be in the cache.
  for (;;) {
    tile.store(out + head, first, threads, vectors, row);
    first -= step;
    if (first < 0) break;
    tile.load<true>(body, first, threads, vectors);
  }
#pragma unroll 1
  for (int i = thread; i < edges; i += threads) {
    out[edge_column(i)] = __expf(in[edge_column(i)] - row.max) / row.sum;
  }
}

extern "C" __global__ void __launch_bounds__(max_block_size, 1)
    softmax_cluster(const float* in, float* out, int rows, int columns) {
  const int thread = kiln::cluster_rank() * kiln::block_size() + kiln::thread_rank();
  const int threads = kiln::cluster_size() * kiln::block_size();
  for (long long row = kiln::cluster_index(); row < rows; row += kiln::cluster_count()) {
    softmax_row(in + row * columns, out + row * columns, columns, thread, threads,
                [](Denominator own) { return kiln::cluster_reduce(own, Merge{}); });
  }
}

extern "C" __global__ void __launch_bounds__(max_block_size, 1)
    softmax_block(const float* in, float* out, int rows, int columns) {
  for (long long row = kiln::block_index(); row < rows; row += kiln::block_count()) {
    softmax_row(in + row * columns, out + row * columns, columns, kiln::thread_rank(),
                kiln::block_size(),
                [](Denominator own) { return kiln::block_reduce(own, Merge{}); });
  }
}
