#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <kiln/kiln.hpp>

#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));
}

/// Device 0's compute capability: 90 for an H100, and 0 if there is no GPU. It makes no context.
inline int gpu_capability() {
  int major = 0;
  int minor = 0;
  std::ignore = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  std::ignore = cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0);
  return 10 * major + minor;
}

/// Skips the rest of a test, or from SetUp all of it, unless there is a GPU of `sm` or newer.
#define SKIP_WITHOUT_GPU(sm)                                          \
  if (const int found = ::kiln::test::gpu_capability(); found < (sm)) \
  GTEST_SKIP() << (found == 0 ? "There is no GPU"                     \
                              : "The GPU is older than sm_" + std::to_string(sm))

template <class Function>
Function* driver_function(const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, CUDART_VERSION, cudaEnableDefault));
  if (address == nullptr) throw std::runtime_error(std::string("The driver has no ") + name);
  return reinterpret_cast<Function*>(address);
}

/// A function of cuda.h, by way of the runtime: linking the driver would keep the tests from
/// starting, and so from skipping, where there is none.
#define DRIVER_FUNCTION(name) ::kiln::test::driver_function<decltype(name)>(#name)

/// An array in device memory. Its copies wait for the default stream.
template <class T>
class DeviceArray {
 public:
  /// Every byte is 0xff, which is NaN or -1, so that an element that no kernel wrote shows.
  explicit DeviceArray(std::size_t size) : size_(size) {
    check(cudaMalloc(&memory_, size * sizeof(T)));
    check(cudaMemset(memory_, 0xff, size * sizeof(T)));
    check(cudaStreamSynchronize(nullptr));
  }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    check(cudaMemcpy(memory_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
    check(cudaStreamSynchronize(nullptr));
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(memory_); }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_); }

  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(size_);
    check(cudaMemcpy(values.data(), memory_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  void* memory_ = nullptr;
  std::size_t size_;
};

/// A stream that does not wait for the default one.
class SideStream {
 public:
  SideStream() { check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;
  ~SideStream() { cudaStreamDestroy(stream_); }

  [[nodiscard]] cudaStream_t get() const { return stream_; }
  void wait() const { check(cudaStreamSynchronize(stream_)); }

 private:
  cudaStream_t stream_ = nullptr;
};

/// For tests that need a GPU. They skip without one, and share one daemon for the whole program.
class GpuTest : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(50); }

  static const Daemon& daemon() {
    static const Daemon shared;
    return shared;
  }

  /// Each test has its own, so that no module outlives the test.
  const Client& client() {
    if (!client_) client_ = daemon().client();
    return *client_;
  }

  Kernel kernel(const std::string& code, const std::string& expression = {}) {
    return client().kernel(Source::text(code), expression);
  }

 private:
  std::optional<Client> client_;
};

}  // namespace kiln::test
