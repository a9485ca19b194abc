// Each row of a matrix as `x / sqrt(mean(x * x) + epsilon) * weight`, with a weight for each column
// unless `weights` is null. rows.cuh says how it works, and how to launch it.

#include "rows.cuh"

// On an H100, 262,144 columns of bfloat16 take 366 us with 28, 370 with 34 and 374 with 40.
#ifndef ROW_LEAD_KIB
#define ROW_LEAD_KIB 28
#endif

template <class T>
struct RmsNorm {
  using Real = typename Number<T>::Sum;
  using Summary = Real;  // The sum of squares.
  using Merge = kiln::Sum;
  enum : unsigned { lead_kib = ROW_LEAD_KIB };

  struct Map {
    __device__ T operator()(T x, size_t column) const {
      return T(Real(x) * scale * (weights != nullptr ? Real(weights[column]) : 1));
    }

    __device__ Vector<T> operator()(Vector<T> vector, size_t column) const {
      if (has_vector_at(column)) return in_run(vector, column);
#pragma unroll
      for (int i = 0; i < vector.size; ++i) vector[i] = (*this)(vector[i], column + i);
      return vector;
    }

    __device__ bool has_vector_at(size_t column) const {
      return weights != nullptr && is_aligned(weights + column);
    }

    // Other types, and code without clusters, spill registers if several vectors are in flight.
    __device__ bool has_run_at(size_t column) const {
      return KILN_HAS_CLUSTERS && sizeof(T) == 4 && has_vector_at(column);
    }

    __device__ Vector<T> in_run(Vector<T> vector, size_t column) const {
      const auto own = bit_cast<Vector<T>>(__ldg(reinterpret_cast<const int4*>(weights + column)));
      return vector_of<T>([&](int i) { return Real(vector[i]) * scale * Real(own[i]); });
    }

    const T* weights;
    Real scale;
  };

  __device__ T padding() const { return T(0.0F); }

  __device__ Real summarise(T x) const { return Real(x) * Real(x); }

  template <int size>
  __device__ Real summarise(const Share<T, size>& share) const {
    Real squares = 0;
    share.for_each([&](Real x) { squares += x * x; });
    return squares;
  }

  __device__ Map finish(Real squares) const {
    return {weights, rsqrt(squares / columns + epsilon)};
  }

  const T* weights;
  Real columns;
  Real epsilon;
};

template <class T>
__global__ void __launch_bounds__(most_row_threads, 1)
    rms_norm(const T* in, const T* weights, T* out, size_t rows, size_t columns, double epsilon) {
  using Real = typename Number<T>::Sum;
  map_rows(in, out, rows, columns, RmsNorm<T>{weights, Real(columns), Real(epsilon)});
}
