// The built-in kernels on arrays whose indices do not fit in 32 bits.

#include "tests/gpu/ops_trial.hpp"

namespace kiln::test {
namespace {

// Element i is i % 251. That does not divide 2^32, so an index that wraps finds another value.
constexpr const char* pattern_kernels = R"(
  #define FOR_EACH(i, n) \
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
  template <class T> __global__ void fill(T* out, size_t n) { FOR_EACH(i, n) out[i] = i % 251; }
  __global__ void check_sums(const unsigned* got, size_t n, unsigned* wrong) {
    FOR_EACH(i, n) if (got[i] != unsigned(i / 251 * 31375 + i % 251 * (i % 251 + 1) / 2)) *wrong = 1;
  }
  __global__ void check_nonzero(const int* got, size_t n, unsigned* wrong) {
    FOR_EACH(i, n) if (got[i] != i % 250 + 1) *wrong = 1;
  }
  __global__ void check_period(const float* got, size_t n, unsigned* wrong, const float* period) {
    FOR_EACH(i, n) if (!(fabsf(got[i] - period[i % 251]) <= 2e-3f * period[i % 251] + 1e-30f)) *wrong = 1;
  })";

class OpsOnHugeArrays : public GpuTest {
 protected:
  static constexpr std::size_t periods = std::size_t{4} * 4311001;
  static constexpr std::size_t n = 251 * periods;
  static constexpr std::size_t nonzero = 250 * periods;
  static_assert(nonzero > std::size_t{1} << 32U);

  void launch(const std::string& name, const auto&... arguments) {
    kernel(pattern_kernels, name).launch({.grid = 4096, .block = 256}, arguments...);
  }

  bool passes(const std::string& name, const void* got, std::size_t count, const auto&... more) {
    const DeviceArray wrong(std::vector{0U});
    launch(name, got, count, wrong.data(), more...);
    return wrong.read()[0] == 0;
  }

  void check_integers(const Ops& ops, int* values) {
    const DeviceArray<int> results(3);
    launch("fill<int>", values, n);
    ops.sum(values, n, results.data());
    const std::array extremes = {-7, 999};
    check(cudaMemcpy(values + n - 5000, extremes.data(), sizeof extremes, cudaMemcpyHostToDevice));
    ops.min(values, n, results.data() + 1);
    ops.max(values, n, results.data() + 2);
    EXPECT_EQ(results.read(), (std::vector{static_cast<int>(periods * 31375), -7, 999}));

    launch("fill<int>", values, n);
    ops.inclusive_sum(values, n, values);
    EXPECT_TRUE(passes("check_sums", values, n));

    const DeviceArray<std::uint8_t> bytes(n);
    const DeviceArray<std::uint64_t> counts(2);
    launch("fill<unsigned char>", bytes.data(), n);
    launch("fill<int>", values, n);
    ops.select(values, n, bytes.data(), values, counts.data());
    EXPECT_TRUE(passes("check_nonzero", values, nonzero));
    launch("fill<int>", values, n);
    ops.select(values, n, Compare::greater, 0, values, counts.data() + 1);
    EXPECT_TRUE(passes("check_nonzero", values, nonzero));
    EXPECT_EQ(counts.read(), std::vector<std::uint64_t>(2, nonzero));

    const DeviceArray<std::uint64_t> bins(251);
    ops.histogram(bytes.data(), n, bins.data(), 251);
    EXPECT_EQ(bins.read(), std::vector<std::uint64_t>(251, periods));
    check(cudaMemset(values, 0, n * sizeof(int)));
    ops.histogram(values, n, counts.data(), 2);
    EXPECT_EQ(counts.read(), (std::vector<std::uint64_t>{n, 0}));
  }

  void check_rows(const Ops& ops, float* values, Call call, std::size_t columns) {
    launch("fill<float>", values, n);
    if (call == Call::softmax) ops.softmax(values, n / columns, columns, values);
    if (call == Call::normalize) ops.normalize(values, n, 1e-12, values);
    if (call == Call::rms_norm)
      ops.rms_norm(values, n / columns, columns, nullptr, Problem::epsilon, values);

    Problem period{call, &f32, {}, 251};
    for (int i = 0; i < 251; ++i) period.in.push_back(i);
    const Exact repeats = static_cast<Exact>(columns) / 251;
    const Exact divisor = call == Call::normalize ? std::sqrt(repeats) : repeats;
    Values expected = answer_to(period).values;
    for (Exact& x : expected) x /= call == Call::rms_norm ? 1 : divisor;
    const DeviceArray on_device(std::vector<float>(expected.begin(), expected.end()));
    EXPECT_TRUE(passes("check_period", values, n, on_device.data()))
        << period.describe() << ", repeated to " << columns << " columns";
  }
};

TEST_F(OpsOnHugeArrays, EveryKernelTakesMoreThanTwoToThe32Elements) {
  std::size_t available = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&available, &total));
  if (available < 6 * n) GTEST_SKIP() << "It needs 26 GB of free device memory";

  const Ops ops(client());
  const DeviceArray<int> memory(n);
  check_integers(ops, memory.data());
  auto* const reals = reinterpret_cast<float*>(memory.data());
  check_rows(ops, reals, Call::normalize, n);
  for (const Call call : {Call::softmax, Call::rms_norm}) {
    for (const std::size_t columns : {std::size_t{4} * 251, n})
      check_rows(ops, reals, call, columns);
  }
}

}  // namespace
}  // namespace kiln::test
