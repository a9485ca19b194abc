// Holds libkiln's own declarations of the Driver API to cuda.h. The compiler runs these tests. The
// symbols' names are held by the others, since the fake exports only what cuda.h calls them.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "client/cuda/driver.hpp"

namespace kiln::client::cuda {
namespace {

// Ours<T> is the type that driver.hpp writes for cuda.h's T.
template <class T>
struct Translation : std::type_identity<T> {};
template <class T>
using Ours = typename Translation<T>::type;

template <>
struct Translation<CUresult> : std::type_identity<Result> {};
template <>
struct Translation<CUdevice_attribute> : std::type_identity<DeviceAttribute> {};
template <>
struct Translation<CUfunction_attribute> : std::type_identity<FunctionAttribute> {};
template <>
struct Translation<CUpointer_attribute> : std::type_identity<PointerAttribute> {};
template <>
struct Translation<CUstreamCaptureMode*> : std::type_identity<CaptureMode*> {};
template <>
struct Translation<const CUlaunchConfig*> : std::type_identity<const Launch*> {};
template <>
struct Translation<CUoccupancyB2DSize> : std::type_identity<void*> {};  // Always null.
template <>
struct Translation<CUdevResource*> : std::type_identity<DeviceResource*> {};
template <>
struct Translation<CUdevResourceType> : std::type_identity<DeviceResource::Type> {};
template <>
struct Translation<CUtensorMap*> : std::type_identity<void*> {};
template <>
struct Translation<CUtensorMapDataType> : std::type_identity<MapElement> {};
template <class Choice>
  requires std::same_as<Choice, CUtensorMapInterleave> ||
           std::same_as<Choice, CUtensorMapSwizzle> ||
           std::same_as<Choice, CUtensorMapL2promotion> ||
           std::same_as<Choice, CUtensorMapFloatOOBfill>
struct Translation<Choice> : std::type_identity<int> {};
template <class... Parameters>
struct Translation<CUresult (*)(Parameters...)>
    : std::type_identity<Result (*)(Ours<Parameters>...)> {};

#define SAME_FUNCTION(ours, theirs) \
  static_assert(std::is_same_v<decltype(Driver::ours), Ours<decltype(&(theirs))>>)

SAME_FUNCTION(init, cuInit);
SAME_FUNCTION(get_version, cuDriverGetVersion);
SAME_FUNCTION(get_error_name, cuGetErrorName);
SAME_FUNCTION(get_error_text, cuGetErrorString);
SAME_FUNCTION(get_device, cuDeviceGet);
SAME_FUNCTION(get_device_name, cuDeviceGetName);
SAME_FUNCTION(get_device_attribute, cuDeviceGetAttribute);
SAME_FUNCTION(retain_primary_context, cuDevicePrimaryCtxRetain);
SAME_FUNCTION(get_context, cuCtxGetCurrent);
SAME_FUNCTION(set_context, cuCtxSetCurrent);
SAME_FUNCTION(push_context, cuCtxPushCurrent);
SAME_FUNCTION(pop_context, cuCtxPopCurrent);
SAME_FUNCTION(get_context_device, cuCtxGetDevice);
SAME_FUNCTION(get_context_id, cuCtxGetId);
SAME_FUNCTION(load_module, cuModuleLoadData);
SAME_FUNCTION(unload_module, cuModuleUnload);
SAME_FUNCTION(get_function, cuModuleGetFunction);
SAME_FUNCTION(get_variable, cuModuleGetGlobal);
SAME_FUNCTION(copy_to_device, cuMemcpyHtoD);
SAME_FUNCTION(copy_to_host, cuMemcpyDtoH);
SAME_FUNCTION(allocate, cuMemAlloc);
SAME_FUNCTION(free, cuMemFree);
SAME_FUNCTION(queue_copy, cuMemcpyAsync);
SAME_FUNCTION(queue_fill, cuMemsetD8Async);
SAME_FUNCTION(get_pointer_attribute, cuPointerGetAttribute);
SAME_FUNCTION(get_elapsed_time, cuEventElapsedTime);
SAME_FUNCTION(synchronize_stream, cuStreamSynchronize);
SAME_FUNCTION(get_stream_id, cuStreamGetId);
// CUDA 13's cuda.h declares only a later version of this function.
static_assert(std::is_same_v<PFN_cuStreamGetCaptureInfo_v11030,
                             CUresult (*)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                          const CUgraphNode**, std::size_t*)>);
static_assert(std::is_same_v<cuuint64_t, std::uint64_t>);
static_assert(int{not_capturing} == CU_STREAM_CAPTURE_STATUS_NONE);
SAME_FUNCTION(exchange_capture_mode, cuThreadExchangeStreamCaptureMode);
static_assert(int{relaxed_capture} == CU_STREAM_CAPTURE_MODE_RELAXED);
SAME_FUNCTION(get_function_attribute, cuFuncGetAttribute);
SAME_FUNCTION(set_function_attribute, cuFuncSetAttribute);
SAME_FUNCTION(count_resident_blocks, cuOccupancyMaxActiveBlocksPerMultiprocessor);
SAME_FUNCTION(count_resident_clusters, cuOccupancyMaxActiveClusters);
SAME_FUNCTION(suggest_block_size, cuOccupancyMaxPotentialBlockSize);
SAME_FUNCTION(get_stream_context, cuStreamGetCtx);
SAME_FUNCTION(create_event, cuEventCreate);
SAME_FUNCTION(destroy_event, cuEventDestroy);
SAME_FUNCTION(record_event, cuEventRecordWithFlags);
SAME_FUNCTION(query_event, cuEventQuery);
SAME_FUNCTION(wait_for_event, cuStreamWaitEvent);
SAME_FUNCTION(clone_graph, cuGraphClone);
SAME_FUNCTION(destroy_graph, cuGraphDestroy);
SAME_FUNCTION(add_record_node, cuGraphAddEventRecordNode);
static_assert(std::is_same_v<decltype(Driver::add_edges), Ours<PFN_cuGraphAddDependencies_v10000>>);
static_assert(
    std::is_same_v<decltype(Driver::remove_edges), Ours<PFN_cuGraphRemoveDependencies_v10000>>);
SAME_FUNCTION(create_user_object, cuUserObjectCreate);
SAME_FUNCTION(release_user_object, cuUserObjectRelease);
SAME_FUNCTION(give_graph_user_object, cuGraphRetainUserObject);
SAME_FUNCTION(encode_tensor_map, cuTensorMapEncodeTiled);
SAME_FUNCTION(get_context_resource, cuCtxGetDevResource);

// The driver only reads a kernel's arguments, so ours are const.
static_assert(std::is_same_v<Ours<decltype(&cuLaunchKernelEx)>,
                             Result (*)(const Launch*, CUfunction, void**, void**)>);
static_assert(std::is_same_v<decltype(Driver::launch),
                             Result (*)(const Launch*, CUfunction, const void* const*, void**)>);
static_assert(sizeof(Driver) == 52 * sizeof(void*), "A new function needs a line above");

template <class A, class B>
constexpr bool same_value(A ours, B theirs) {
  return sizeof(A) == sizeof(B) && static_cast<int>(ours) == static_cast<int>(theirs);
}

static_assert(same_value(Result{}, CUDA_SUCCESS));
static_assert(same_value(not_ready, CUDA_ERROR_NOT_READY));
static_assert(same_value(l2_cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
static_assert(same_value(pointer_device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
static_assert(same_value(not_supported, CUDA_ERROR_NOT_SUPPORTED));
static_assert(same_value(capturing, CU_STREAM_CAPTURE_STATUS_ACTIVE));
static_assert(same_value(untimed_event, CU_EVENT_DISABLE_TIMING));
static_assert(same_value(wait_as_node, CU_EVENT_WAIT_EXTERNAL));
static_assert(same_value(unawaited_destructor, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
static_assert(same_value(DeviceResource::multiprocessors, CU_DEV_RESOURCE_TYPE_SM));
static_assert(same_value(multiprocessor_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
static_assert(same_value(capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(same_value(capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
static_assert(same_value(supports_cooperative_launch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH));
static_assert(same_value(max_shared_bytes_per_block,
                         CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
static_assert(same_value(max_threads_per_block, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
static_assert(same_value(static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
static_assert(same_value(max_dynamic_shared_bytes,
                         CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
static_assert(same_value(allows_large_clusters,
                         CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED));
static_assert(same_value(LaunchAttribute::cooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE));
static_assert(same_value(LaunchAttribute::cluster_extent, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION));
static_assert(same_value(LaunchAttribute::dependent_launch,
                         CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION));

#define SAME_FIELD(Type, field, TheirType, their_field)                      \
  static_assert(offsetof(Type, field) == offsetof(TheirType, their_field) && \
                sizeof(decltype(std::declval<Type>().field)) ==              \
                    sizeof(decltype(std::declval<TheirType>().their_field)))

static_assert(sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute));
static_assert(alignof(LaunchAttribute) == alignof(CUlaunchAttribute));
SAME_FIELD(LaunchAttribute, id, CUlaunchAttribute, id);
SAME_FIELD(LaunchAttribute, value, CUlaunchAttribute, value);

static_assert(sizeof(DeviceResource) == sizeof(CUdevResource));
SAME_FIELD(DeviceResource, multiprocessor_count, CUdevResource, sm.smCount);

static_assert(sizeof(Launch) == sizeof(CUlaunchConfig));
SAME_FIELD(Launch, grid.x, CUlaunchConfig, gridDimX);
SAME_FIELD(Launch, grid.y, CUlaunchConfig, gridDimY);
SAME_FIELD(Launch, grid.z, CUlaunchConfig, gridDimZ);
SAME_FIELD(Launch, block.x, CUlaunchConfig, blockDimX);
SAME_FIELD(Launch, block.y, CUlaunchConfig, blockDimY);
SAME_FIELD(Launch, block.z, CUlaunchConfig, blockDimZ);
SAME_FIELD(Launch, shared_bytes, CUlaunchConfig, sharedMemBytes);
SAME_FIELD(Launch, stream, CUlaunchConfig, hStream);
SAME_FIELD(Launch, attributes, CUlaunchConfig, attrs);
SAME_FIELD(Launch, attribute_count, CUlaunchConfig, numAttrs);

}  // namespace
}  // namespace kiln::client::cuda
