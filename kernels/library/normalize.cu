// A vector divided by its Euclidean norm, or by `epsilon` if that is larger, as in PyTorch.
//
// No element can be written until all have been read. Where blocks can wait for each other, that is
// one launch, whose grid must be resident. Elsewhere the host launches the two steps in turn, on
// the same one-dimensional grid. `out` may be `in`, but must not overlap it otherwise.

#include <kiln/block_reduce.cuh>
#include <kiln/grid.cuh>

#include "stream_order.cuh"
#include "vectors.cuh"
#include "workspace.cuh"

__device__ inline unsigned working_blocks() {
  return min(gridDim.x, Workspace::most_blocks);
}

template <class T>
__device__ void measure(const T* in, size_t n, Workspace* workspace) {
  if (blockIdx.x >= working_blocks()) return;
  const Split<T> array(in, n);
  T squares = 0;
  for_each_vector<Pass::first_of_two>(array, blockIdx.x, working_blocks(),
                                      [&](const Vector<T>& vector, size_t) {
                                        T own = 0;
#pragma unroll
                                        for (int i = 0; i < vector.size; ++i)
                                          own += vector[i] * vector[i];
                                        squares += own;
                                      });
  for (unsigned i = kiln::thread_rank(); blockIdx.x == 0 && i < array.edges;
       i += kiln::block_size())
    squares += in[array.of_edge(i)] * in[array.of_edge(i)];
  squares = kiln::block_reduce(squares, kiln::Sum{});
  if (kiln::thread_rank() == 0) workspace->squares.as<T>()[blockIdx.x] = squares;
}

template <class T>
__device__ void divide(const T* in, size_t n, T* out, double epsilon, Workspace* workspace) {
  // Every block adds these up in the same order, and so gets the same norm.
  T squares = 0;
  for (unsigned block = kiln::thread_rank(); block < working_blocks(); block += kiln::block_size())
    squares += workspace->squares.as<T>()[block];
  const T norm = sqrt(kiln::block_reduce(squares, kiln::Sum{}));
  const T divisor = norm < T(epsilon) ? T(epsilon) : norm;

  const Split<T> array(in, n);
  const bool aligned = is_aligned(out + array.head);
  for_each_vector<Pass::second_of_two>(array, blockIdx.x, gridDim.x,
                                       [&](Vector<T> vector, size_t index) {
                                         for (int i = 0; i < vector.size; ++i) vector[i] /= divisor;
                                         store(out + array.of_vector(index), vector, aligned);
                                       });
  for (unsigned i = kiln::thread_rank(); blockIdx.x == 0 && i < array.edges;
       i += kiln::block_size())
    out[array.of_edge(i)] = in[array.of_edge(i)] / divisor;
}

enum Steps : int { only_measure = 1, only_divide = 2, both = 3 };

template <class T>
__global__ void __launch_bounds__(1024)
    normalize(const T* in, size_t n, T* out, double epsilon, Workspace* workspace, Steps steps) {
  require_flat_grid();
  wait_for_earlier_kernel();
  if (steps != only_divide) measure(in, n, workspace);
#if KILN_HAS_GRID_SYNC
  if (steps == both) kiln::grid_sync();
#else
  if (steps == both) __trap();
#endif
  if (steps != only_measure) divide(in, n, out, epsilon, workspace);
}
