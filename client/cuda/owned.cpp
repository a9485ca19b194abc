#include "client/cuda/owned.hpp"

#include <mutex>
#include <vector>

#include "client/core/per_process.hpp"
#include "client/cuda/capture.hpp"

namespace kiln::client::cuda {
namespace {

thread_local bool is_in_callback = false;  // NOLINT(*-non-const-global-variables)

}  // namespace

InDriverCallback::InDriverCallback() {
  is_in_callback = true;
}

InDriverCallback::~InDriverCallback() {
  is_in_callback = false;
}

struct Owned::Orphans {
  // Never destroyed, since the driver may call back during the exit.
  static Orphans& get() {
    static auto& instance = *new PerProcess<Orphans>;
    return instance.get();
  }

  std::mutex mutex;
  std::vector<Resource> resources;
};

Owned::Owned(const Context& context, Handle handle)
    : resource_{.context = context.handle, .context_id = context.id, .handle = handle},
      generation_(fork_generation()) {}

Owned::~Owned() {
  if (generation_ != fork_generation()) return;
  if (is_in_callback) {
    Orphans& orphans = Orphans::get();
    const std::scoped_lock lock(orphans.mutex);
    orphans.resources.push_back(resource_);
  } else {
    resource_.release();
  }
}

void Owned::release_orphans() {
  std::vector<Resource> taken;
  {
    Orphans& orphans = Orphans::get();
    const std::scoped_lock lock(orphans.mutex);
    taken.swap(orphans.resources);
  }
  for (const Resource& resource : taken) resource.release();
}

void Owned::Resource::release() const {
  const Driver& driver = *Driver::if_loaded();
  // At exit, and after cudaDeviceReset, the handle is gone already along with its context.
  if (!context_exists(driver, context, context_id) || driver.push_context(context) != 0) return;
  const RelaxedCapture relaxed(driver);
  if (const auto* module = std::get_if<CUmod_st*>(&handle)) driver.unload_module(*module);
  if (const auto* event = std::get_if<CUevent_st*>(&handle)) driver.destroy_event(*event);
  if (const auto* memory = std::get_if<DeviceAddress>(&handle)) driver.free(*memory);
  CUctx_st* popped = nullptr;
  driver.pop_context(&popped);
}

}  // namespace kiln::client::cuda
