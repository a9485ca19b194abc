// Softmax of each row of a matrix. rows.cuh says how it works, and how to launch it.
//
// As in PyTorch, -inf gives 0, and a row that holds NaN, +inf or nothing but -inf becomes all NaN.

#include "rows.cuh"

__device__ inline float fast_exp(float x) {
  return __expf(x);
}
// Inlined for each element, this would make the kernel too large for its registers.
__device__ __noinline__ double fast_exp(double x) {
  return exp(x);
}

// The most negative finite number.
template <class Real>
__device__ constexpr Real lowest() {
  return sizeof(Real) == 4 ? -3.4028234663852886e38 : -1.7976931348623157e308;
}

template <class T>
struct Softmax {
  using Real = typename Number<T>::Sum;

  // The denominator of part of a row, as `sum * exp(max)` so that it cannot overflow.
  struct Summary {
    Real max = lowest<Real>();  // Finite, or an entry of -inf would give exp(-inf - -inf), a NaN.
    Real sum = 0;
  };

  struct Merge {
    __device__ Summary operator()(Summary a, Summary b) const {
      const Real max = fmax(a.max, b.max);
      return {max, a.sum * fast_exp(a.max - max) + b.sum * fast_exp(b.max - max)};
    }
  };

  struct Map {
    __device__ Real of(T x) const { return fast_exp(Real(x) - max) * scale; }
    __device__ T operator()(T x, size_t) const { return T(of(x)); }
    __device__ Vector<T> operator()(Vector<T> vector, size_t) const {
      return vector_of<T>([&](int i) { return of(vector[i]); });
    }

    __device__ bool has_run_at(size_t) const { return false; }  // It loads nothing.
    __device__ Vector<T> in_run(Vector<T> vector, size_t) const { return (*this)(vector, 0); }

    Real max;
    Real scale;
  };

  __device__ T padding() const { return T(Number<T>::lowest()); }

  __device__ Summary summarise(T x) const { return {Real(x), 1}; }

  template <int size>
  __device__ Summary summarise(const Share<T, size>& share) const {
    Summary own;
    if constexpr (Pair<T>::is_native) {
      unsigned most = share.words[0].x;
#pragma unroll
      for (const int4& four : share.words)
        most = Pair<T>::max(Pair<T>::max(most, Pair<T>::max(four.x, four.y)),
                            Pair<T>::max(four.z, four.w));
      const auto both = bit_cast<Vector<T>>(make_int4(most, 0, 0, 0));
      own.max = fmax(own.max, fmax(Real(both[0]), Real(both[1])));
    } else {
      share.for_each([&](Real x) { own.max = fmax(own.max, x); });
    }
    share.for_each([&](Real x) { own.sum += fast_exp(x - own.max); });
    return own;
  }

  __device__ Map finish(Summary row) const { return {row.max, 1 / row.sum}; }
};

template <class T>
__global__ void __launch_bounds__(most_row_threads, 1)
    softmax(const T* in, T* out, size_t rows, size_t columns) {
  map_rows(in, out, rows, columns, Softmax<T>{});
}
