// Softmax of each row of a matrix. rows.cuh says how it works, and how to launch it.
//
// As in PyTorch, -inf gives 0, and a row that holds NaN, +inf or nothing but -inf becomes all NaN.

#include "rows.cuh"

// On an H100, 200,000 columns of bfloat16 take 372 us with 40, 359 with 56 and 362 with 72.
#ifndef ROW_LEAD_KIB
#define ROW_LEAD_KIB 56
#endif

__device__ inline float fast_exp(float x) {
  return __expf(x);
}
// Inlined for each element, this would make the kernel too large for its registers.
__device__ __noinline__ double fast_exp(double x) {
  return exp(x);
}

// `exp(x) * 2^shift`, or 0 if that is subnormal. It has half the instructions of `fast_exp`.
template <int shift = 0>
__device__ float flushing_exp(float x) {
  float power = fmaf(x, 1.44269504F, shift);
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
  return power;
}
__device__ inline double flushing_exp(double x) {
  return fast_exp(x);
}

// The most negative finite number.
template <class Real>
__device__ constexpr Real lowest() {
  return sizeof(Real) == 4 ? -3.4028234663852886e38 : -1.7976931348623157e308;
}

template <class T>
struct Softmax {
  using Real = typename Number<T>::Sum;
  enum : unsigned { lead_kib = ROW_LEAD_KIB };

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
    // The shift keeps subnormal results. It costs three bits, which only two-byte numbers can
    // spare.
    __device__ Real of(T x) const {
      if constexpr (sizeof(T) == 2) {
        return flushing_exp<8>(Real(x) - max) * (scale / 256);
      } else {
        return fast_exp(Real(x) - max) * scale;
      }
    }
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
    share.for_each([&](Real x) { own.sum += flushing_exp(x - own.max); });
    return own;
  }

  __device__ Map finish(Summary row) const { return {row.max, 1 / row.sum}; }
};

template <class T>
__global__ void __launch_bounds__(most_row_threads, 1)
    softmax(const T* in, T* out, size_t rows, size_t columns) {
  map_rows(in, out, rows, columns, Softmax<T>{});
}
