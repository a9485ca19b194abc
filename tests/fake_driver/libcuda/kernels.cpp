#include "tests/fake_driver/libcuda/kernels.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "tests/fake_driver/libcuda/machine.hpp"

// As much of CUDA as the tuner's kernels use, for a grid of one thread.
// NOLINTBEGIN(*-identifier-naming)
namespace device {

using std::isfinite, std::isnan;

namespace {

struct Index {
  unsigned x;
};
constexpr Index threadIdx{0}, blockIdx{0}, blockDim{1}, gridDim{1};

long long clock64() {
  return 0;
}
void atomicAdd(unsigned long long* total, unsigned long long more) {
  *total += more;
}
void atomicMax(unsigned long long* most, unsigned long long other) {
  *most = std::max(*most, other);
}

}  // namespace

#define __device__
#define __global__
#include "client/tune/kernels.cuh"

}  // namespace device
// NOLINTEND(*-identifier-naming)

namespace kiln::fake {
namespace {

template <class T>
T argument_at(const void* bytes) {
  if constexpr (std::is_pointer_v<T>) {
    return static_cast<T>(on_host(argument_at<CUdeviceptr>(bytes)));
  } else {
    T value{};
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), void** arguments) {
  [&]<std::size_t... Place>(std::index_sequence<Place...>) {
    kernel(argument_at<Parameters>(arguments[Place])...);
  }(std::index_sequence_for<Parameters...>());
}

void run_candidate(std::string_view symbol, const float* in, float* out, int n) {
  std::string digits(symbol.substr(symbol.find('I')));
  std::ranges::replace_if(digits, [](char c) { return c < '0' || c > '9'; }, ' ');
  double nanoseconds = 0;
  int number = 0;
  std::istringstream(digits) >> nanoseconds >> number;
  const auto act = static_cast<Act>(number);
  const int run = ++machine().runs[std::string(symbol)];
  if (act == Act::jitters) nanoseconds *= 1 + (0.01 * (run * 7 % 9 - 4));
  if (act == Act::flatters && run <= 4) nanoseconds /= 2;
  machine().last_output = out;
  machine().microseconds += nanoseconds / 1000;

  if (act == Act::stops_short) n -= 10;
  for (int i = 0; i < n && act != Act::idles; ++i)
    out[i] = (in[i] + 1) * (act == Act::rounds ? 1.000001F : 1);
  if (act == Act::errs) out[n - 1] *= 1.01F;
  if (act == Act::overruns) out[n] = 0;
  if (act == Act::faults) machine().fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (act == Act::hangs) machine().is_busy = true;
  if (act == Act::dawdles) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  if (act == Act::dies) std::raise(SIGKILL);
  if (act == Act::freezes && run == 1) std::raise(SIGSTOP);
}

}  // namespace

void run_kernel(std::string_view symbol, void** arguments) {
  if (symbol == "kiln_compare") call(device::kiln_compare, arguments);
  if (symbol == "kiln_sample") call(device::kiln_sample, arguments);
  if (symbol == "kiln_settle" && argument_at<device::Count>(arguments[1]) > 0) ++machine().flushes;
  const auto* members = arguments != nullptr && symbol.starts_with("_Z8indirectI")
                            ? static_cast<const char*>(arguments[0])
                            : nullptr;
  if (members != nullptr) {
    run_candidate(symbol, argument_at<const float*>(members), argument_at<float*>(members + 8),
                  argument_at<int>(members + 16));
  } else if (arguments != nullptr && symbol.starts_with("_Z9candidateI")) {
    run_candidate(symbol, argument_at<const float*>(arguments[0]),
                  argument_at<float*>(arguments[1]), argument_at<int>(arguments[2]));
  } else if (arguments != nullptr && symbol.starts_with("_Z6tabledI")) {
    run_candidate(symbol, argument_at<const float*>(arguments[0]),
                  argument_at<float*>(argument_at<const void*>(arguments[3])),
                  argument_at<int>(arguments[2]));
  }
}

}  // namespace kiln::fake
