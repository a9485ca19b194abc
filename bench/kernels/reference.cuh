#pragma once

#include <cstddef>
#include <string>

#include "bench/kernels/device_memory.cuh"

/// What a result is held against before it is timed.
namespace kiln::bench {

struct WrongResult : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

template <class Got, class Expected>
__global__ void find_mismatch(const Got* got, const Expected* expected, std::size_t n,
                              Tolerance tolerance, unsigned long long* first) {
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    const double wanted = expected[i];
    const double error = fabs(static_cast<double>(got[i]) - wanted);
    if (error <= tolerance.absolute + tolerance.relative * fabs(wanted)) continue;  // Never a NaN.
    atomicMin(first, i);
    return;
  }
}

template <class Got, class Expected>
void require_equal(const Got* got, const Expected* expected, std::size_t n,
                   Tolerance tolerance = {}) {
  const DeviceMemory first(sizeof(unsigned long long));
  first.poison();
  find_mismatch<<<1024, 256>>>(got, expected, n, tolerance, first.as<unsigned long long>());
  check(cudaGetLastError(), "compare results");
  if (const auto i = read_back(first.as<unsigned long long>()); i < n) {
    throw WrongResult("element " + std::to_string(i) + " is " +
                      std::to_string(static_cast<double>(read_back(got + i))) + ", not " +
                      std::to_string(read_back(expected + i)));
  }
}

enum class RowJob { softmax, rms_norm, normalize };

/// A block for each row, in double. The inputs are too small for `exp` to overflow.
template <class T>
__global__ void reference_rows(RowJob job, const T* in, std::size_t columns, const T* weights,
                               double epsilon, float* out) {
  in += blockIdx.x * columns;
  out += blockIdx.x * columns;
  __shared__ double total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();

  double part = 0;
  for (std::size_t i = threadIdx.x; i < columns; i += blockDim.x) {
    const double x = static_cast<float>(in[i]);
    part += job == RowJob::softmax ? exp(x) : x * x;
  }
  for (int step = 16; step > 0; step /= 2) part += __shfl_xor_sync(~0U, part, step);
  if (threadIdx.x % 32 == 0) atomicAdd(&total, part);
  __syncthreads();

  const double scale = rsqrt(job == RowJob::rms_norm ? total / columns + epsilon : total);
  for (std::size_t i = threadIdx.x; i < columns; i += blockDim.x) {
    const double x = static_cast<float>(in[i]);
    const double weight = job == RowJob::rms_norm ? static_cast<float>(weights[i]) : 1;
    out[i] = job == RowJob::softmax ? exp(x) / total : x * scale * weight;
  }
}

}  // namespace kiln::bench
