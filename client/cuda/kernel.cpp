#include "base/text.hpp"
#include "client/cuda/arguments.hpp"
#include "client/cuda/capture.hpp"
#include "client/cuda/launch_plan.hpp"

namespace kiln {

namespace cuda = client::cuda;

void Kernel::State::find_function() {
  const cuda::Driver& driver = module->driver;
  const cuda::ContextScope scope(driver, module->context.handle);
  const std::string action = "load the kernel " + info->name;
  CUfunc_st* found = nullptr;
  driver.check(driver.get_function(&found, module->handle, info->symbol.c_str()), action);

  // The driver is asked, since for PTX it is the one that decides.
  const auto attribute = [&](cuda::FunctionAttribute which) {
    int value = 0;
    driver.check(driver.get_function_attribute(&value, which, found), action);
    return static_cast<std::uint32_t>(value);
  };
  max_threads = attribute(cuda::max_threads_per_block);
  static_shared_bytes = attribute(cuda::static_shared_bytes);
  allowed_shared_bytes = attribute(cuda::max_dynamic_shared_bytes);
  parameters = cuda::parameters_of(*info);
  function = found;
}

void Kernel::check(const detail::Argument* arguments, std::size_t count) const {
  cuda::check_arguments(*state_->info, state_->parameters, {arguments, count});
}

void Kernel::queue(const LaunchConfig& config, CUstream_st* stream,
                   const void* const* arguments) const {
  const auto& module = *state_->module;
  module.require_usable();
  if (arguments == nullptr) check(nullptr, 0);
  const cuda::ContextScope scope(module.driver, module.context.handle);
  cuda::LaunchPlan(*state_, artifact_.launch_defaults(), config, stream).launch(arguments);

  if (const auto capture = cuda::Capture::of(module.driver, stream))
    capture->keep(module.driver, state_);
}

Occupancy Kernel::occupancy(const LaunchConfig& config) const {
  const auto& module = *state_->module;
  module.require_usable();
  const cuda::ContextScope scope(module.driver, module.context.handle);
  return cuda::LaunchPlan(*state_, artifact_.launch_defaults(), config, config.stream).occupancy();
}

std::uint32_t Kernel::best_block_size(std::size_t shared_bytes) const {
  const auto& module = *state_->module;
  module.require_usable();
  const cuda::ContextScope scope(module.driver, module.context.handle);
  cuda::LaunchPlan::allow_shared_bytes(*state_, shared_bytes);
  if (info().block.given()) return static_cast<std::uint32_t>(info().block.count());
  int grid = 0;
  int block = 0;
  module.driver.check(
      module.driver.suggest_block_size(&grid, &block, state_->function, nullptr, shared_bytes, 0),
      "query the best block size");
  return static_cast<std::uint32_t>(block);
}

std::size_t Kernel::max_shared_bytes() const {
  return state_->module->context.shared_bytes_per_block - state_->static_shared_bytes;
}

Dim3 Kernel::default_cluster() const {
  const Dim3 cluster = cuda::default_cluster(*state_->info, artifact_.launch_defaults());
  return cluster.given() ? cluster : 1;
}

int Kernel::device() const {
  return state_->module->context.ordinal;
}

const KernelInfo& Kernel::info() const {
  return *state_->info;
}

CUfunc_st* Kernel::function() const {
  state_->module->require_usable();
  state_->module->gave_function = true;
  return state_->function;
}

}  // namespace kiln
