// c = a * b for row-major floats, where a is m x k and b is k x n. Both n and k are multiples of 4.
//
// A block has THREADS_X x THREADS_Y threads, each of which sums TM x TN elements in registers. It
// takes BK columns of a and rows of b at a time through shared memory.
//
// PLANT is for showing that a bad candidate never wins. With 1 the kernel leaves out the end of
// each sum, which makes it faster, and with 2 it writes through a null pointer.

constexpr int threads = THREADS_X * THREADS_Y;
constexpr int tile_m = THREADS_Y * TM;
constexpr int tile_n = THREADS_X * TN;

__device__ float4 four_at(const float* matrix, int row, int column, int rows, int columns) {
  if (row >= rows || column >= columns) return {0, 0, 0, 0};
  return *reinterpret_cast<const float4*>(matrix + static_cast<size_t>(row) * columns + column);
}

extern "C" __global__ void __launch_bounds__(threads)
    gemm(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int m,
         int n, int k) {
  __shared__ __align__(16) float a_tile[BK][tile_m + 4];
  __shared__ __align__(16) float b_tile[BK][tile_n];
  const int thread = threadIdx.y * THREADS_X + threadIdx.x;
  const int top = blockIdx.y * tile_m;
  const int left = blockIdx.x * tile_n;
  int end = k;
#if PLANT == 1
  end -= k / 8;
#elif PLANT == 2
  c = reinterpret_cast<float*>(static_cast<size_t>(m < 0));
#endif

  float sums[TM][TN] = {};
  for (int start = 0; start < end; start += BK) {
    for (int i = thread; i < tile_m * BK / 4; i += threads) {
      const int row = i / (BK / 4), column = i % (BK / 4) * 4;
      const float4 four = four_at(a, top + row, start + column, m, k);
      a_tile[column][row] = four.x;
      a_tile[column + 1][row] = four.y;
      a_tile[column + 2][row] = four.z;
      a_tile[column + 3][row] = four.w;
    }
    for (int i = thread; i < BK * tile_n / 4; i += threads) {
      const int row = i / (tile_n / 4), column = i % (tile_n / 4) * 4;
      *reinterpret_cast<float4*>(&b_tile[row][column]) =
          four_at(b, start + row, left + column, k, n);
    }
    __syncthreads();

#pragma unroll
    for (int step = 0; step < BK; ++step) {
#pragma unroll
      for (int j = 0; j < TN; j += 4) {
        const float4 four =
            *reinterpret_cast<const float4*>(&b_tile[step][j * THREADS_X + threadIdx.x * 4]);
#pragma unroll
        for (int i = 0; i < TM; ++i) {
          const float factor = a_tile[step][threadIdx.y * TM + i];
          sums[i][j] += factor * four.x;
          sums[i][j + 1] += factor * four.y;
          sums[i][j + 2] += factor * four.z;
          sums[i][j + 3] += factor * four.w;
        }
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int j = 0; j < TN; j += 4) {
      const int row = top + threadIdx.y * TM + i, column = left + j * THREADS_X + threadIdx.x * 4;
      if (row < m && column < n) {
        *reinterpret_cast<float4*>(c + static_cast<size_t>(row) * n + column) = {
            sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]};
      }
    }
  }
}
