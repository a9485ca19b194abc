// The driver itself, its devices and their contexts.

#include <sys/prctl.h>

#include <csignal>
#include <cstdio>

#include "tests/fake_driver/libcuda/entry.hpp"

using namespace kiln::fake;  // NOLINT(google-build-using-namespace): entry points are global.

namespace {

const char* name_of(CUresult error) {
  switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY: return "CUDA_ERROR_OUT_OF_MEMORY";
    case CUDA_ERROR_NOT_INITIALIZED: return "CUDA_ERROR_NOT_INITIALIZED";
    case CUDA_ERROR_ILLEGAL_ADDRESS: return "CUDA_ERROR_ILLEGAL_ADDRESS";
    case CUDA_ERROR_NO_DEVICE: return "CUDA_ERROR_NO_DEVICE";
    case CUDA_ERROR_INVALID_CLUSTER_SIZE: return "CUDA_ERROR_INVALID_CLUSTER_SIZE";
    default: return nullptr;  // As a driver does for a number that it does not know.
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h's are in another style.

CUresult cuInit(unsigned /*flags*/) {
  ENTER(nothing);
  if (machine().init_crashes) {
    ::prctl(PR_SET_DUMPABLE, 0);
    std::signal(SIGSEGV, SIG_DFL);
    std::raise(SIGSEGV);
  }
  REQUIRE(!machine().gpus.empty(), NO_DEVICE);
  if (machine().initialised_by == 0) machine().initialised_by = ::getpid();
  REQUIRE(machine().initialised_by == ::getpid(), NOT_INITIALIZED);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  ENTER(nothing);
  return give(version, machine().version);
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = name_of(error);
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = name_of(error) != nullptr ? "the driver's words" : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  ENTER(init);
  return give(count, static_cast<int>(machine().gpus.size()));
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  ENTER(init);
  REQUIRE(static_cast<std::size_t>(ordinal) < machine().gpus.size(), INVALID_DEVICE);
  return give(device, ordinal);
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  ENTER(init);
  std::snprintf(name, static_cast<std::size_t>(size), "Fake %d", capability_of(device));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  ENTER(init);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return give(value, capability_of(device) / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return give(value, capability_of(device) % 10);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return give(value, multiprocessors);
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return give(value, l2_cache_bytes);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return give(value, shared_bytes_with_opt_in);
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
      return give(value, machine().launches_cooperatively ? 1 : 0);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ENTER(init);
  static unsigned long long last_id = 0;
  CUctx_st& primary = machine().primary_contexts[device];
  if (primary.id == 0) primary = {.device = device, .id = ++last_id};
  return give(context, &primary);
}

// The handle stays the same, and gets a new id when it is next retained.
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  ENTER(init);
  CUctx_st& primary = machine().primary_contexts[device];
  primary.id = 0;
  for (CUmod_st& module : machine().modules) {
    if (module.context == &primary) module.loaded = false;
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  ENTER(init);
  return give(context, current());
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER(init);
  if (!context_stack().empty()) context_stack().pop_back();
  if (context != nullptr) context_stack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  ENTER(init);
  context_stack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  ENTER(init);
  REQUIRE(current() != nullptr, INVALID_CONTEXT);
  *context = current();
  context_stack().pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  ENTER(init);
  REQUIRE(current() != nullptr, INVALID_CONTEXT);
  return give(device, current()->device);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  ENTER(init);
  REQUIRE(context->id != 0, CONTEXT_IS_DESTROYED);
  return give(id, context->id);
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* resource, CUdevResourceType type) {
  ENTER(init);
  REQUIRE(type == CU_DEV_RESOURCE_TYPE_SM, INVALID_RESOURCE_TYPE);
  *resource = {};
  return give(&resource->sm.smCount,
              context->multiprocessors != 0 ? context->multiprocessors : multiprocessors);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
