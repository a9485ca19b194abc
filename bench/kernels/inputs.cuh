#pragma once

#include <cstddef>
#include <cstdint>
#include <random>

#include "bench/kernels/device_memory.cuh"

/// Random inputs, made on the device. Each kind turns 64 random bits into a value.
namespace kiln::bench {

struct Normal {
  __device__ float operator()(std::uint64_t bits) const {
    const float radius = sqrtf(-2 * logf(((bits >> 32) + 1) * 0x1p-32f));
    return radius * cospif(static_cast<std::uint32_t>(bits) * 0x1p-31f);
  }
};

struct Below {
  __device__ int operator()(std::uint64_t bits) const { return (bits >> 32) * limit >> 32; }
  unsigned limit;
};

/// Zipf's law: a value's share is about 1 / (value + 1).
struct Skewed {
  __device__ int operator()(std::uint64_t bits) const {
    return min(static_cast<int>(powf(limit + 1, (bits >> 40) * 0x1p-24f)), limit) - 1;
  }
  int limit;
};

struct Always {
  __device__ int operator()(std::uint64_t) const { return value; }
  int value;
};

template <class T, class Kind>
__global__ void draw(T* out, std::size_t n, std::uint64_t seed, Kind kind) {
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    std::uint64_t bits = (seed + i) * 0x9e3779b97f4a7c15;  // SplitMix64.
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    out[i] = static_cast<T>(kind(bits ^ bits >> 31));
  }
}

template <class T, class Kind>
const T* fill(const DeviceMemory& memory, std::size_t n, Kind kind) {
  draw<<<1024, 256>>>(memory.as<T>(), n, std::uint64_t{std::random_device()()} << 32, kind);
  check(cudaGetLastError(), "make an input");
  return memory.as<T>();
}

}  // namespace kiln::bench
