#include <cmath>
#include <map>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "bench/kernels/contests.cuh"
#include "bench/kernels/cub_calls.cuh"
#include "bench/kernels/inputs.cuh"
#include "bench/kernels/reference.cuh"

namespace kiln::bench {
namespace {

template <class T>
const T* numbers(const Arrays& arrays) {
  if constexpr (std::is_integral_v<T>) {
    return fill<T>(arrays.in, Arrays::elements, Below{8});  // No sum overflows.
  } else {
    return fill<T>(arrays.in, Arrays::elements, Normal{});
  }
}

// The floats have mean 0, so sums stay near sqrt(n) and a part that is left out shows.
template <class T>
Tolerance for_sums(std::size_t n) {
  return {.absolute = std::is_integral_v<T> ? 0 : 1e-4 * std::sqrt(n)};
}

template <class T>
Contest sum(const Case& which, const Arrays& arrays) {
  const T* in = numbers<T>(arrays);
  T *out = arrays.out.as<T>(), *expected = arrays.expected.as<T>();
  const std::size_t n = which.n;
  const auto cub = cub_sum(in, n);
  cub(0, expected);
  return {.kiln = [=](const Ops& ops, std::size_t at) { ops.sum(in + at, n, out); },
          .cub = [=](std::size_t at) { cub(at, out); },
          .verify = [=] { require_equal(out, expected, 1, for_sums<T>(n)); }};
}

Contest maximum(const Case& which, const Arrays& arrays) {
  const float* in = numbers<float>(arrays);
  float *out = arrays.out.as<float>(), *expected = arrays.expected.as<float>();
  const std::size_t n = which.n;
  const auto cub = cub_max(in, n);
  cub(0, expected);
  return {.kiln = [=](const Ops& ops, std::size_t at) { ops.max(in + at, n, out); },
          .cub = [=](std::size_t at) { cub(at, out); },
          .verify = [=] { require_equal(out, expected, 1); }};
}

template <class T>
Contest scan(const Case& which, const Arrays& arrays) {
  const T* in = numbers<T>(arrays);
  T *out = arrays.out.as<T>(), *expected = arrays.expected.as<T>();
  const std::size_t n = which.n;
  const auto cub = cub_inclusive_sum(in, n);
  cub(0, expected);
  return {.kiln = [=](const Ops& ops, std::size_t at) { ops.inclusive_sum(in + at, n, out + at); },
          .cub = [=](std::size_t at) { cub(at, out + at); },
          .verify = [=] { require_equal(out, expected, n, for_sums<T>(n)); }};
}

Contest selection(const Case& which, const Arrays& arrays) {
  const float* in = numbers<float>(arrays);
  const auto* flags = fill<std::uint8_t>(arrays.second_in, Arrays::elements, Below{2});
  float *out = arrays.out.as<float>(), *expected = arrays.expected.as<float>();
  const std::size_t n = which.n;
  const bool by_flags = which.values == "flags";
  const DeviceMemory count(sizeof(std::uint64_t)), cub_count(sizeof(int));
  const auto cub = by_flags ? cub_flagged(in, flags, n, cub_count.as<int>())
                            : cub_greater(in, 0, n, cub_count.as<int>());
  cub(0, expected);
  count.poison();
  const auto kiln = [=](const Ops& ops, std::size_t at) {
    if (by_flags) {
      ops.select(in + at, n, flags + at, out + at, count.as<std::uint64_t>());
    } else {
      ops.select(in + at, n, Compare::greater, 0, out + at, count.as<std::uint64_t>());
    }
  };
  const auto verify = [=] {
    require_equal(count.as<std::uint64_t>(), cub_count.as<int>(), 1);
    require_equal(out, expected, read_back(cub_count.as<int>()));
    count.poison();
  };
  return {.kiln = kiln, .cub = [=](std::size_t at) { cub(at, out + at); }, .verify = verify};
}

Contest histogram(const Case& which, const Arrays& arrays) {
  const int bins = which.width;
  const auto values = [&](auto kind) { return fill<int>(arrays.in, Arrays::elements, kind); };
  const int* in = which.values == "equal"    ? values(Always{bins / 3})
                  : which.values == "skewed" ? values(Skewed{bins})
                                             : values(Below{static_cast<unsigned>(bins)});
  auto* out = arrays.out.as<std::uint64_t>();
  auto* expected = arrays.expected.as<unsigned>();
  const std::size_t n = which.n;
  const auto cub = cub_histogram(in, n, bins);
  cub(0, expected);
  return {.kiln = [=](const Ops& ops, std::size_t at) { ops.histogram(in + at, n, out, bins); },
          .cub = [=](std::size_t at) { cub(at, expected); },
          .verify = [=] { require_equal(out, expected, bins); }};
}

// For the two-byte types, two steps of their own; half's smallest results are subnormal.
template <class T>
constexpr Tolerance for_rows{.relative = 1e-4};
template <>
constexpr Tolerance for_rows<__half>{.absolute = 0x1p-23, .relative = 0x1p-9};
template <>
constexpr Tolerance for_rows<__nv_bfloat16>{.relative = 0x1p-6};

template <class T, RowJob job>
Contest by_row(const Case& which, const Arrays& arrays) {
  constexpr double epsilon = 1e-5;
  const std::size_t n = which.n, columns = job == RowJob::normalize ? n : which.width;
  const std::size_t rows = n / columns;
  const T* in = numbers<T>(arrays);
  const T* weights = fill<T>(arrays.second_in, which.width, Normal{});
  T* out = arrays.out.as<T>();
  float* expected = arrays.expected.as<float>();
  reference_rows<<<rows, 1024>>>(job, in, columns, weights, epsilon, expected);
  check(cudaGetLastError(), "compute the reference");
  const auto kiln = [=](const Ops& ops, std::size_t at) {
    if constexpr (job == RowJob::softmax) {
      ops.softmax(in + at, rows, columns, out + at);
    } else if constexpr (job == RowJob::rms_norm) {
      ops.rms_norm(in + at, rows, columns, weights, epsilon, out + at);
    } else {
      ops.normalize(in + at, n, 1e-12, out + at);
    }
  };
  return {.element_bytes = sizeof(T), .kiln = kiln, .verify = [=] {
            require_equal(out, expected, rows * columns, for_rows<T>);
          }};
}

}  // namespace

Contest prepare(const Case& which, const Arrays& arrays) {
  static const std::map<std::string, Contest (*)(const Case&, const Arrays&)> makers = {
      {"sum float", sum<float>},
      {"sum int32", sum<int>},
      {"max float", maximum},
      {"scan float", scan<float>},
      {"scan int32", scan<int>},
      {"select float", selection},
      {"histogram int32", histogram},
      {"softmax float", by_row<float, RowJob::softmax>},
      {"softmax half", by_row<__half, RowJob::softmax>},
      {"softmax bfloat16", by_row<__nv_bfloat16, RowJob::softmax>},
      {"rms_norm float", by_row<float, RowJob::rms_norm>},
      {"rms_norm half", by_row<__half, RowJob::rms_norm>},
      {"rms_norm bfloat16", by_row<__nv_bfloat16, RowJob::rms_norm>},
      {"normalize float", by_row<float, RowJob::normalize>},
  };
  const std::string name = which.call + ' ' + which.type;
  if (!makers.contains(name) || which.n == 0 || Arrays::elements % which.n != 0)
    throw std::runtime_error("There is no case '" + name + "' of " + std::to_string(which.n));
  return makers.at(name)(which, arrays);
}

}  // namespace kiln::bench
