// y is the transpose of x. A block moves one Tile x Tile square, with Tile x Rows threads.
template <int Tile, int Rows>
__global__ void transpose(const float* x, float* y, int height, int width) {
  __shared__ float square[Tile][Tile + 1];
  const long left = blockIdx.x * Tile, top = blockIdx.y * Tile, lane = threadIdx.x;
  for (int i = threadIdx.y; i < Tile; i += Rows) {
    if (top + i < height && left + lane < width)
      square[i][lane] = x[(top + i) * width + left + lane];
  }
  __syncthreads();
  for (int i = threadIdx.y; i < Tile; i += Rows) {
    if (left + i < width && top + lane < height)
      y[(left + i) * height + top + lane] = square[lane][i];
  }
}
