// The sum, minimum or maximum of an array, in one launch of any block and any one-dimensional grid.
//
// Each block reduces its share, and the last to finish reduces the blocks' results in their order.
// So a floating-point sum repeats, given the same grid and the same alignment of `in`. For int32,
// the reductions across a warp are one `redux` instruction where the GPU has it.

#include <kiln/block_reduce.cuh>

#include "numbers.cuh"
#include "stream_order.cuh"
#include "vectors.cuh"
#include "workspace.cuh"

template <class T>
struct sum {
  using Value = typename Number<T>::Sum;
  using Combine = kiln::Sum;
  static __device__ Value identity() { return 0; }
};

// kiln::Min and kiln::Max let a number beat a NaN. As in PyTorch, here the NaN wins.
template <class Choose, class T>
struct KeepingNan {
  using Type = Choose;
};
template <class Choose>
struct KeepingNan<Choose, float> {
  using Type = KeepingNan;
  template <class Real>
  __device__ Real operator()(Real a, Real b) const {
    return a != a || b != b ? a + b : Choose{}(a, b);
  }
};
template <class Choose>
struct KeepingNan<Choose, double> : KeepingNan<Choose, float> {};

template <class T>
struct minimum {
  using Value = T;
  using Combine = typename KeepingNan<kiln::Min, T>::Type;
  static __device__ Value identity() { return Number<T>::highest(); }
};

template <class T>
struct maximum {
  using Value = T;
  using Combine = typename KeepingNan<kiln::Max, T>::Type;
  static __device__ Value identity() { return Number<T>::lowest(); }
};

template <class T, class Job>
__global__ void __launch_bounds__(1024)
    reduce(const T* in, size_t n, T* out, Workspace* workspace) {
  using Value = typename Job::Value;
  const typename Job::Combine combine{};
  require_flat_grid();
  wait_for_earlier_kernel();
  const unsigned blocks = min(gridDim.x, Workspace::most_blocks);
  if (blockIdx.x >= blocks) return;

  const Split<T> array(in, n);
  Value own = Job::identity();
  for_each_vector<Pass::only>(array, blockIdx.x, blocks, [&](const Vector<T>& vector, size_t) {
    Value value = vector[0];
#pragma unroll
    for (int i = 1; i < vector.size; ++i) value = combine(value, Value(vector[i]));
    own = combine(own, value);
  });
  for (unsigned i = kiln::thread_rank(); blockIdx.x == 0 && i < array.edges;
       i += kiln::block_size())
    own = combine(own, Value(in[array.of_edge(i)]));
  own = kiln::block_reduce(own, combine);

  if (blocks > 1) {
    bool is_last = false;
    if (kiln::thread_rank() == 0) {
      workspace->partials.as<Value>()[blockIdx.x] = own;
      __threadfence();
      is_last = atomicInc(&workspace->count, blocks - 1) == blocks - 1;  // The last resets it.
      __threadfence();
    }
    if (!__syncthreads_or(is_last)) return;

    own = Job::identity();
    for (unsigned block = kiln::thread_rank(); block < blocks; block += kiln::block_size())
      own = combine(own, Value(workspace->partials.as<Value>()[block]));
    own = kiln::block_reduce(own, combine);
  }
  if (kiln::thread_rank() == 0) *out = own;
}
