#include <pthread.h>

#include "base/text.hpp"
#include "client/cuda/capture.hpp"
#include "client/cuda/loaded.hpp"

namespace kiln {

namespace cuda = client::cuda;

ContextGuard::ContextGuard(const Kernel& kernel) {
  const auto& module = *detail::Access::state(kernel)->module;
  module.require_usable();
  pushed_ = cuda::enter_context(module.driver, module.context.handle);
}

ContextGuard::ContextGuard(int device) {
  const cuda::Driver& driver = cuda::initialised_driver();
  const std::string action = concat("open GPU ", device);
  int handle = 0;
  CUctx_st* context = nullptr;
  driver.check(driver.get_device(&handle, device), action, ErrorCode::no_device);
  // Never released, since what is loaded meanwhile outlives the guard.
  driver.check(driver.retain_primary_context(&context, handle), action);
  pushed_ = cuda::enter_context(driver, context);
}

ContextGuard::~ContextGuard() {
  CUctx_st* popped = nullptr;
  if (pushed_) cuda::Driver::if_loaded()->pop_context(&popped);
}

bool ContextGuard::has_capture(CUstream_st* stream) {
  return cuda::Capture::of(cuda::Driver::load(), stream).has_value();
}

std::array<std::uint64_t, 2> ContextGuard::identify(CUstream_st* stream) {
  constexpr std::uintptr_t per_thread_stream = 2;  // cudaStreamPerThread.
  constexpr std::string_view action = "identify the stream";
  const cuda::Driver& driver = cuda::Driver::load();

  // Asking for a stream's id would spoil its capture. Handles are enough to tell apart the streams
  // of one capture, whose own id is never reused.
  cuda::CaptureStatus status = cuda::not_capturing;
  std::uint64_t capture = 0;
  driver.check(driver.get_capture(stream, &status, &capture, nullptr, nullptr, nullptr), action);
  if (status != cuda::not_capturing) {
    const auto handle = reinterpret_cast<std::uintptr_t>(stream);
    return {capture + 1, handle == per_thread_stream ? ::pthread_self() : handle};
  }
  unsigned long long id = 0;
  driver.check(driver.get_stream_id(stream, &id), action);
  return {0, id};
}

}  // namespace kiln
