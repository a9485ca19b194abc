#include "client/src/cuda/loaded.hpp"
#include "proto/text.hpp"

namespace kiln {

namespace cuda = client::cuda;

ContextGuard::ContextGuard(const Kernel& kernel) {
  const auto& module = *detail::Access::state(kernel)->module;
  module.require_usable();
  pushed_ = cuda::enter_context(module.driver, module.context.handle);
}

ContextGuard::ContextGuard(int device) {
  const cuda::Driver& driver = cuda::initialised_driver();
  const std::string action = proto::concat("open GPU ", device);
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

}  // namespace kiln
