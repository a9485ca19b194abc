#pragma once

#include <optional>

#include "client/cuda/driver.hpp"
#include "proto/values/target.hpp"

namespace kiln::client::cuda {

/// For a CUdevice. It needs no context.
proto::Device describe_device(const Driver& driver, int device);

/// Loads and initialises the driver. Throws Error if there is no GPU.
const Driver& initialised_driver();

/// A CUDA context, and what launches need to know of its device.
struct Context {
  CUctx_st* handle = nullptr;
  unsigned long long id = 0;  ///< Never reused in a process, as handles are.
  int ordinal = 0;            ///< Its device's number.
  proto::Device device;
  std::uint32_t multiprocessors = 0;         ///< Of the whole device.
  std::uint32_t shared_bytes_per_block = 0;  ///< With the opt-in.
  bool launches_cooperatively = false;

  /// How many multiprocessors run the work of `stream`, which are fewer in a green context. This
  /// context must be current.
  [[nodiscard]] std::uint32_t multiprocessors_for(const Driver& driver, CUstream_st* stream) const;

  /// This thread's context, if it has one. Never initialises CUDA.
  static std::optional<Context> current();

  /// This thread's context. With none, device 0's primary context becomes it. Throws Error.
  static Context current_or_primary();
};

/// False once a context has been destroyed or reset, which takes all that it held with it.
inline bool context_exists(const Driver& driver, CUctx_st* handle, unsigned long long id) {
  unsigned long long now = 0;
  return driver.get_context_id(handle, &now) == 0 && now == id;
}

/// Pushes `context` unless it is current already, and says whether it did.
inline bool enter_context(const Driver& driver, CUctx_st* context) {
  CUctx_st* current = nullptr;
  driver.get_context(&current);
  if (current == context) return false;
  driver.check(driver.push_context(context), "enter the kernel's CUDA context");
  return true;
}

/// Makes a context current for a scope, unless it is already.
class ContextScope {
 public:
  ContextScope(const Driver& driver, CUctx_st* context)
      : driver_(driver), pushed_(enter_context(driver, context)) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    CUctx_st* popped = nullptr;
    if (pushed_) driver_.pop_context(&popped);
  }

 private:
  const Driver& driver_;
  bool pushed_;
};

}  // namespace kiln::client::cuda
