#include "client/cuda/context.hpp"

#include <algorithm>

#include "client/core/per_process.hpp"

namespace kiln::client::cuda {
namespace {

constexpr std::string_view querying = "query the GPU";

int attribute(const Driver& driver, int device, DeviceAttribute which) {
  int value = 0;
  driver.check(driver.get_device_attribute(&value, which, device), querying);
  return value;
}

Context describe(const Driver& driver, CUctx_st* handle, unsigned long long id) {
  int device = 0;
  driver.check(driver.get_context_device(&device), querying);

  Context context;
  context.handle = handle;
  context.id = id;
  context.ordinal = device;
  context.device = describe_device(driver, device);
  context.multiprocessors =
      static_cast<std::uint32_t>(attribute(driver, device, multiprocessor_count));
  context.shared_bytes_per_block =
      static_cast<std::uint32_t>(attribute(driver, device, max_shared_bytes_per_block));
  context.launches_cooperatively = attribute(driver, device, supports_cooperative_launch) != 0;
  return context;
}

}  // namespace

proto::Device describe_device(const Driver& driver, int device) {
  proto::Device facts;
  std::array<char, 256> name{};
  driver.check(driver.get_device_name(name.data(), name.size() - 1, device), querying);
  driver.check(driver.get_version(&facts.driver_version), querying);
  facts.name = name.data();
  facts.capability = 10 * attribute(driver, device, capability_major) +
                     attribute(driver, device, capability_minor);
  return facts;
}

const Driver& initialised_driver() {
  const Driver& driver = Driver::load();
  driver.check(driver.init(0),
               fork_generation() == 0
                   ? "find a GPU"
                   : "find a GPU (CUDA is unusable in a fork of a process that had used it)",
               ErrorCode::no_device);
  return driver;
}

std::uint32_t Context::multiprocessors_for(const Driver& driver, CUstream_st* stream) const {
  if (driver.get_context_resource == nullptr) return multiprocessors;
  CUctx_st* runner = handle;
  if (stream != nullptr)
    driver.check(driver.get_stream_context(stream, &runner), "query the stream");
  DeviceResource part{};
  // A device that cannot be divided need not answer.
  if (driver.get_context_resource(runner, &part, DeviceResource::multiprocessors) != 0)
    return multiprocessors;
  return std::min(part.multiprocessor_count, multiprocessors);
}

std::optional<Context> Context::current() {
  const Driver* driver = Driver::if_loaded();
  CUctx_st* handle = nullptr;
  unsigned long long id = 0;
  if (driver == nullptr || driver->get_context(&handle) != 0 || handle == nullptr ||
      driver->get_context_id(handle, &id) != 0) {
    return std::nullopt;
  }
  // Asking the driver about the device would be a good part of a cache hit.
  thread_local bool thread_has_ended = false;  // Exit handlers run after its other variables go.
  if (thread_has_ended) return describe(*driver, handle, id);
  thread_local struct Last {
    ~Last() { thread_has_ended = true; }
    Context context;
  } last;
  if (last.context.handle != handle || last.context.id != id)
    last.context = describe(*driver, handle, id);
  return last.context;
}

Context Context::current_or_primary() {
  if (auto context = current()) return std::move(*context);

  const Driver& driver = initialised_driver();
  // After cudaDeviceReset a thread still has its device, though that device's context is inactive.
  // With no context, asking for the device fails, and compute-sanitizer reports each failed call.
  CUctx_st* handle = nullptr;
  int device = 0;
  if (driver.get_context(&handle) != 0 || handle == nullptr ||
      driver.get_context_device(&device) != 0)
    driver.check(driver.get_device(&device, 0), "find a GPU", ErrorCode::no_device);

  // Never released: the CUDA runtime shares this context, and holds its own reference as long.
  unsigned long long id = 0;
  constexpr std::string_view action = "open the GPU's primary context";
  driver.check(driver.retain_primary_context(&handle, device), action);
  driver.check(driver.set_context(handle), action);
  driver.check(driver.get_context_id(handle, &id), action);
  return describe(driver, handle, id);
}

}  // namespace kiln::client::cuda
