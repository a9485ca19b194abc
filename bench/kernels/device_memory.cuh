#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kiln::bench {

inline void check(cudaError_t status, std::string_view doing) {
  if (status != cudaSuccess)
    throw std::runtime_error("Could not " + std::string(doing) + ": " + cudaGetErrorString(status));
}

/// Copies share the memory, so a call that captures one keeps it alive.
class DeviceMemory {
 public:
  explicit DeviceMemory(std::size_t bytes) : bytes_(bytes) {
    void* address = nullptr;
    check(cudaMalloc(&address, bytes), "allocate " + std::to_string(bytes) + " bytes on the GPU");
    address_.reset(address, cudaFree);
  }

  template <class T = void>
  T* as() const {
    return static_cast<T*>(address_.get());
  }

  /// With NaNs, or -1s, so that what a kernel leaves unwritten shows.
  void poison() const { check(cudaMemset(as(), 0xff, bytes_), "poison an output"); }

 private:
  std::shared_ptr<void> address_;
  std::size_t bytes_;
};

template <class T>
T read_back(const T* address) {
  T value;
  check(cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost), "read a result");
  return value;
}

}  // namespace kiln::bench
