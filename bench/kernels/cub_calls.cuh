#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

/// CUB's device-wide calls on `n` elements, each with its temporary storage already allocated.
/// Lengths and counters have 32 bits, which is CUB's fastest form.
namespace kiln::bench {

/// Queues its work on the default stream. The input starts at element `at`.
template <class Out>
using CubCall = std::function<void(std::size_t at, Out* out)>;

template <class T>
CubCall<T> cub_sum(const T* in, int n);
template <class T>
CubCall<T> cub_inclusive_sum(const T* in, int n);
CubCall<float> cub_max(const float* in, int n);
CubCall<float> cub_flagged(const float* in, const std::uint8_t* flags, int n, int* count);
CubCall<float> cub_greater(const float* in, float bound, int n, int* count);
CubCall<unsigned> cub_histogram(const int* in, int n, int bins);

}  // namespace kiln::bench
