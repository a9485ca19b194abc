// The driver's entry points that Kiln uses. cuda.h gives each its signature and its exported name.

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>

#include "tests/fake_driver/libcuda/machine.hpp"

namespace {

namespace fake = kiln::fake;
using fake::context_stack;
using fake::machine;

enum class Needs : std::uint8_t { nothing, init, context };

CUcontext current() {
  return context_stack().empty() ? nullptr : context_stack().back();
}

CUresult admit(std::string_view name, Needs needs) {
  machine().calls.push_back(name);
  if (machine().failures.contains(name)) return machine().failures[name];
  if (needs != Needs::nothing && machine().initialised_by != ::getpid())
    return CUDA_ERROR_NOT_INITIALIZED;
  if (needs != Needs::context) return CUDA_SUCCESS;
  if (current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return current()->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

std::mutex& driver_mutex() {
  static std::mutex mutex;
  return mutex;
}

#define REQUIRE(condition, error) \
  if (!(condition)) return CUDA_ERROR_##error

// Records the call, and fails it as the test or the driver's state demands.
#define ENTER(needs)                           \
  const std::scoped_lock lock(driver_mutex()); \
  if (const CUresult result = admit(__func__, Needs::needs); result != CUDA_SUCCESS) return result

template <class T>
CUresult give(T* out, std::type_identity_t<T> value) {
  *out = value;
  return CUDA_SUCCESS;
}

bool is_usable(CUmodule module) {
  return module->loaded && module->context == current();
}

int capability_of(CUdevice device) {
  return machine().gpus.at(static_cast<std::size_t>(device));
}

void* host_address(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

int blocks_per_multiprocessor(unsigned threads, std::size_t shared_bytes) {
  return static_cast<int>(
      std::min(std::size_t{fake::threads_per_multiprocessor} / threads,
               fake::shared_bytes_with_opt_in / std::max(shared_bytes, std::size_t{1})));
}

unsigned cluster_size(const CUlaunchConfig& config) {
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    const auto& extent = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      return extent.x * extent.y * extent.z;
  }
  return 1;
}

CUresult check_shape(CUfunction function, const CUlaunchConfig& config) {
  REQUIRE(is_usable(function->module), INVALID_HANDLE);
  const auto& attributes = function->attributes;
  REQUIRE(std::cmp_less_equal(config.sharedMemBytes,
                              attributes.at(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)),
          INVALID_VALUE);
  const bool opted_in = attributes.at(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0;
  REQUIRE(cluster_size(config) <= (opted_in ? 16 : 8), INVALID_CLUSTER_SIZE);
  return CUDA_SUCCESS;
}

void log_queued(const char* what, CUstream stream, unsigned event_flags = 0) {
  if (!machine().logs_queue) return;
  machine().queued.push_back(what +
                             (' ' + std::to_string(reinterpret_cast<std::uintptr_t>(stream))) +
                             (event_flags != 0 ? " as a node" : ""));
}

const char* name_of(CUresult error) {
  switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY: return "CUDA_ERROR_OUT_OF_MEMORY";
    case CUDA_ERROR_NOT_INITIALIZED: return "CUDA_ERROR_NOT_INITIALIZED";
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
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return give(value, fake::multiprocessors);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return give(value, fake::shared_bytes_with_opt_in);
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

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  ENTER(context);
  CUmod_st module = fake::read_image(image);
  const int gpu = capability_of(current()->device);
  REQUIRE(module.capability <= gpu, NO_BINARY_FOR_GPU);
  if (!module.is_ptx) {
    REQUIRE(module.capability / 10 == gpu / 10, NO_BINARY_FOR_GPU);
  }
  module.context = current();
  return give(handle, &machine().modules.emplace_back(std::move(module)));
}

CUresult cuModuleUnload(CUmodule module) {
  ENTER(context);
  REQUIRE(is_usable(module), INVALID_HANDLE);
  return give(&module->loaded, false);
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  ENTER(context);
  REQUIRE(is_usable(module), INVALID_HANDLE);
  REQUIRE(module->functions.contains(name), NOT_FOUND);
  CUfunc_st& function = module->functions[name];
  function.module = module;
  function.attributes.insert({{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, machine().max_threads},
                              {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, machine().static_shared_bytes},
                              {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               fake::shared_bytes_without_opt_in - machine().static_shared_bytes},
                              {CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 0}});
  return give(handle, &function);
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t* size, CUmodule module,
                           const char* name) {
  ENTER(context);
  REQUIRE(is_usable(module), INVALID_HANDLE);
  REQUIRE(module->variables.contains(name), NOT_FOUND);
  *size = module->variables[name].size();
  return give(address, reinterpret_cast<CUdeviceptr>(module->variables[name].data()));
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size) {
  ENTER(context);
  std::memcpy(host_address(to), from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t size) {
  ENTER(context);
  std::memcpy(to, host_address(from), size);
  return CUDA_SUCCESS;
}

// An address's top 16 bits are its device's number plus one, or 0 for the host.
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  ENTER(init);
  const int device = static_cast<int>(address >> 48U) - 1;
  REQUIRE(device >= 0, INVALID_VALUE);
  return give(static_cast<int*>(value),
              attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? device : 0);
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER(context);
  log_queued("synchronize", stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  ENTER(context);
  REQUIRE(machine().capture == 0, STREAM_CAPTURE_UNSUPPORTED);
  return give(id, reinterpret_cast<std::uintptr_t>(stream) + machine().stream_epoch);
}

// NOLINTNEXTLINE(readability-identifier-naming): cuda.h declares only a later version.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream /*stream*/, CUstreamCaptureStatus* status,
                                              cuuint64_t* id, CUgraph* graph,
                                              const CUgraphNode** nodes, std::size_t* count) {
  ENTER(context);
  if (machine().capture == 0) return give(status, CU_STREAM_CAPTURE_STATUS_NONE);
  CUgraph_st& own = machine().graphs[machine().capture];
  if (id != nullptr) *id = machine().capture;
  if (graph != nullptr) *graph = &own;
  if (nodes != nullptr) *nodes = &own.last_node;
  if (count != nullptr) *count = own.launches > 0 ? 1 : 0;
  return give(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  ENTER(context);
  const bool is_legacy = stream == nullptr || stream == CU_STREAM_LEGACY;
  return give(status, machine().capture == 0 || is_legacy ? CU_STREAM_CAPTURE_STATUS_NONE
                                                          : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  ENTER(context);
  const auto own = machine().stream_contexts.find(stream);
  return give(context, own != machine().stream_contexts.end() ? own->second : current());
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* resource, CUdevResourceType type) {
  ENTER(init);
  REQUIRE(type == CU_DEV_RESOURCE_TYPE_SM, INVALID_RESOURCE_TYPE);
  *resource = {};
  return give(&resource->sm.smCount,
              context->multiprocessors != 0 ? context->multiprocessors : fake::multiprocessors);
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  ENTER(context);
  ++machine().events;
  return give(event, &machine().all_events.emplace_back());
}

CUresult cuEventDestroy(CUevent /*event*/) {
  ENTER(init);
  --machine().events;
  return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  ENTER(context);
  log_queued("record", stream, flags);
  return give(&event->is_pending, machine().is_busy);
}

CUresult cuEventQuery(CUevent event) {
  ENTER(init);
  return event->is_pending && machine().is_busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent /*event*/, unsigned flags) {
  ENTER(context);
  log_queued("wait", stream, flags);
  return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph* clone, CUgraph /*graph*/) {
  ENTER(init);
  REQUIRE(machine().clones_graphs, NOT_SUPPORTED);
  return give(clone, new CUgraph_st);
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* /*after*/,
                                   std::size_t count, CUevent /*event*/) {
  ENTER(init);
  REQUIRE(count == 0, INVALID_VALUE);
  return give(node, reinterpret_cast<CUgraphNode>(graph));
}

// NOLINTBEGIN(readability-identifier-naming): cuda.h declares only later versions.
#undef cuGraphAddDependencies
extern "C" CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from,
                                           const CUgraphNode* /*to*/, std::size_t /*count*/) {
  ENTER(init);
  REQUIRE(graph->before_record.insert(std::bit_cast<std::size_t>(*from)).second, INVALID_VALUE);
  return CUDA_SUCCESS;
}

#undef cuGraphRemoveDependencies
extern "C" CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from,
                                              const CUgraphNode* /*to*/, std::size_t /*count*/) {
  ENTER(init);
  REQUIRE(graph->before_record.erase(std::bit_cast<std::size_t>(*from)) == 1, INVALID_VALUE);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)

// Only for a clone.
CUresult cuGraphDestroy(CUgraph graph) {
  ENTER(init);
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject* owner, void* object, CUhostFn destroy,
                            unsigned references, unsigned flags) {
  ENTER(init);
  REQUIRE(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
  machine().user_objects.push_back(
      {.object = object, .destroy = destroy, .references = references});
  return give(owner, &machine().user_objects.back());
}

CUresult cuUserObjectRelease(CUuserObject owner, unsigned count) {
  ENTER(init);
  owner->references -= count;
  if (owner->references == 0) owner->destroy(owner->object);
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject owner, unsigned count,
                                 unsigned flags) {
  ENTER(init);
  REQUIRE(flags == 0, INVALID_VALUE);
  owner->references += count;
  graph->objects.insert(graph->objects.end(), count, owner);
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(current, *mode);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  ENTER(context);
  REQUIRE(is_usable(function->module), INVALID_HANDLE);
  return give(value, function->attributes.at(attribute));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ENTER(context);
  REQUIRE(is_usable(function->module), INVALID_HANDLE);
  return give(&function->attributes.at(attribute), value);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     std::size_t shared_bytes) {
  ENTER(context);
  REQUIRE(is_usable(function->module), INVALID_HANDLE);
  return give(blocks, blocks_per_multiprocessor(static_cast<unsigned>(threads), shared_bytes));
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function,
                                      const CUlaunchConfig* config) {
  ENTER(context);
  const int blocks = blocks_per_multiprocessor(
      config->blockDimX * config->blockDimY * config->blockDimZ, config->sharedMemBytes);
  *clusters = blocks * fake::multiprocessors_for_clusters / static_cast<int>(cluster_size(*config));
  return check_shape(function, *config);
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction function,
                                          CUoccupancyB2DSize /*bytes_for_block*/,
                                          std::size_t shared_bytes, int /*most*/) {
  ENTER(context);
  *block = function->attributes.at(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  *grid = blocks_per_multiprocessor(static_cast<unsigned>(*block), shared_bytes) *
          fake::multiprocessors;
  CUlaunchConfig config{};
  config.sharedMemBytes = static_cast<unsigned>(shared_bytes);
  return check_shape(function, config);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  ENTER(context);
  fake::Launch& launch = machine().last_launch;
  REQUIRE(extra == nullptr, INVALID_VALUE);
  REQUIRE(config->numAttrs <= launch.attributes.size(), INVALID_VALUE);
  log_queued("launch", config->hStream);
  if (machine().capture != 0) {
    CUgraph_st& graph = machine().graphs[machine().capture];
    graph.last_node = std::bit_cast<CUgraphNode>(++graph.launches);
  }
  launch = {.function = function, .context = current(), .config = *config};
  launch.config.attrs = launch.attributes.data();
  std::copy_n(config->attrs, config->numAttrs, launch.attributes.begin());
  for (std::string& bytes : machine().arguments)
    std::memcpy(bytes.data(), *arguments++, bytes.size());
  for (auto& [name, bytes] : function->module->variables) {
    if (machine().stores != 0 && bytes.size() == sizeof machine().stores)
      std::memcpy(bytes.data(), &machine().stores, bytes.size());
  }
  return check_shape(function, *config);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
