#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "bench/kernels/cub_calls.cuh"
#include "bench/kernels/device_memory.cuh"

namespace kiln::bench {
namespace {

template <class Out, class Call>
CubCall<Out> with_storage(Call call) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes, 0, nullptr), "size CUB's storage");
  return [call, bytes, storage = DeviceMemory(bytes)](std::size_t at, Out* out) mutable {
    check(call(storage.as(), bytes, at, out), "call CUB");
  };
}

struct Greater {
  __device__ bool operator()(float x) const { return x > bound; }
  float bound;
};

}  // namespace

template <class T>
CubCall<T> cub_sum(const T* in, int n) {
  return with_storage<T>([=](void* storage, std::size_t& bytes, std::size_t at, T* out) {
    return cub::DeviceReduce::Sum(storage, bytes, in + at, out, n);
  });
}
template CubCall<float> cub_sum(const float*, int);
template CubCall<int> cub_sum(const int*, int);

template <class T>
CubCall<T> cub_inclusive_sum(const T* in, int n) {
  return with_storage<T>([=](void* storage, std::size_t& bytes, std::size_t at, T* out) {
    return cub::DeviceScan::InclusiveSum(storage, bytes, in + at, out, n);
  });
}
template CubCall<float> cub_inclusive_sum(const float*, int);
template CubCall<int> cub_inclusive_sum(const int*, int);

CubCall<float> cub_max(const float* in, int n) {
  return with_storage<float>([=](void* storage, std::size_t& bytes, std::size_t at, float* out) {
    return cub::DeviceReduce::Max(storage, bytes, in + at, out, n);
  });
}

CubCall<float> cub_flagged(const float* in, const std::uint8_t* flags, int n, int* count) {
  return with_storage<float>([=](void* storage, std::size_t& bytes, std::size_t at, float* out) {
    return cub::DeviceSelect::Flagged(storage, bytes, in + at, flags + at, out, count, n);
  });
}

CubCall<float> cub_greater(const float* in, float bound, int n, int* count) {
  return with_storage<float>([=](void* storage, std::size_t& bytes, std::size_t at, float* out) {
    return cub::DeviceSelect::If(storage, bytes, in + at, out, count, n, Greater{bound});
  });
}

CubCall<unsigned> cub_histogram(const int* in, int n, int bins) {
  return with_storage<unsigned>([=](void* storage, std::size_t& bytes, std::size_t at,
                                    unsigned* out) {
    return cub::DeviceHistogram::HistogramEven(storage, bytes, in + at, out, bins + 1, 0, bins, n);
  });
}

}  // namespace kiln::bench
