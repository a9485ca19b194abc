#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <kiln/kernel.hpp>

struct CUctx_st;
struct CUevent_st;
struct CUgraph_st;
struct CUgraphNode_st;
struct CUmod_st;
struct CUuserObject_st;

/// The part of the CUDA Driver API that libkiln uses. It is declared here, so that building Kiln
/// needs no CUDA; tests/fake_driver/abi_test.cpp holds it to cuda.h.
namespace kiln::client::cuda {

using Result = int;
using DeviceAddress = unsigned long long;

constexpr Result not_ready = 600;
constexpr Result not_supported = 801;

// Flags.
constexpr unsigned untimed_event = 2;
constexpr unsigned wait_as_node = 1;
constexpr unsigned unawaited_destructor = 1;

enum DeviceAttribute : int {  // NOLINT(performance-enum-size): the driver's ABI.
  multiprocessor_count = 16,
  l2_cache_bytes = 38,
  capability_major = 75,
  capability_minor = 76,
  supports_cooperative_launch = 95,
  max_shared_bytes_per_block = 97,
};

enum FunctionAttribute : int {  // NOLINT(performance-enum-size): the driver's ABI.
  max_threads_per_block = 0,
  static_shared_bytes = 1,
  max_dynamic_shared_bytes = 8,
  allows_large_clusters = 14,
};

enum PointerAttribute : int {  // NOLINT(performance-enum-size): the driver's ABI.
  pointer_device = 9,
};

enum CaptureMode : int {  // NOLINT(performance-enum-size): the driver's ABI.
  relaxed_capture = 2,
};

enum CaptureStatus : int {  // NOLINT(performance-enum-size): the driver's ABI.
  not_capturing = 0,
  capturing = 1,
};

enum class MapElement : int {  // NOLINT(performance-enum-size): the driver's ABI.
  uint8,
  uint16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  float32,
  float64,
  bfloat16,
};

/// The part of a device that a context runs on.
struct DeviceResource {
  enum Type : int {  // NOLINT(performance-enum-size): the driver's ABI.
    multiprocessors = 1,
  };

  std::array<std::uint64_t, 12> header;
  std::uint32_t multiprocessor_count;
  std::array<std::uint32_t, 11> rest;
};

struct LaunchAttribute {
  enum Id : int {  // NOLINT(performance-enum-size): the driver's ABI.
    cooperative = 2,
    cluster_extent = 4,
    dependent_launch = 6,
  };

  int id;
  alignas(8) std::array<std::uint32_t, 16> value;
};

struct Launch {
  Dim3 grid;
  Dim3 block;
  std::uint32_t shared_bytes = 0;
  CUstream_st* stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  std::uint32_t attribute_count = 0;
};

struct Driver {
  Result (*init)(unsigned) = nullptr;
  Result (*get_version)(int*) = nullptr;
  Result (*get_error_name)(Result, const char**) = nullptr;
  Result (*get_error_text)(Result, const char**) = nullptr;
  Result (*get_device)(int*, int) = nullptr;
  Result (*get_device_name)(char*, int, int) = nullptr;
  Result (*get_device_attribute)(int*, DeviceAttribute, int) = nullptr;
  Result (*retain_primary_context)(CUctx_st**, int) = nullptr;
  Result (*get_context)(CUctx_st**) = nullptr;
  Result (*set_context)(CUctx_st*) = nullptr;
  Result (*push_context)(CUctx_st*) = nullptr;
  Result (*pop_context)(CUctx_st**) = nullptr;
  Result (*get_context_device)(int*) = nullptr;
  Result (*get_context_id)(CUctx_st*, unsigned long long*) = nullptr;
  Result (*load_module)(CUmod_st**, const void*) = nullptr;
  Result (*unload_module)(CUmod_st*) = nullptr;
  Result (*get_function)(CUfunc_st**, CUmod_st*, const char*) = nullptr;
  Result (*get_variable)(DeviceAddress*, std::size_t*, CUmod_st*, const char*) = nullptr;
  Result (*copy_to_device)(DeviceAddress, const void*, std::size_t) = nullptr;
  Result (*copy_to_host)(void*, DeviceAddress, std::size_t) = nullptr;
  Result (*allocate)(DeviceAddress*, std::size_t) = nullptr;
  Result (*free)(DeviceAddress) = nullptr;
  Result (*queue_copy)(DeviceAddress, DeviceAddress, std::size_t, CUstream_st*) = nullptr;
  Result (*queue_fill)(DeviceAddress, unsigned char, std::size_t, CUstream_st*) = nullptr;
  Result (*get_pointer_attribute)(void*, PointerAttribute, DeviceAddress) = nullptr;
  Result (*synchronize_stream)(CUstream_st*) = nullptr;
  Result (*get_stream_id)(CUstream_st*, unsigned long long*) = nullptr;
  Result (*get_capture)(CUstream_st*, CaptureStatus*, std::uint64_t*, CUgraph_st**,
                        CUgraphNode_st* const**, std::size_t*) = nullptr;
  Result (*exchange_capture_mode)(CaptureMode*) = nullptr;
  Result (*get_function_attribute)(int*, FunctionAttribute, CUfunc_st*) = nullptr;
  Result (*set_function_attribute)(CUfunc_st*, FunctionAttribute, int) = nullptr;
  Result (*count_resident_blocks)(int*, CUfunc_st*, int, std::size_t) = nullptr;
  Result (*count_resident_clusters)(int*, CUfunc_st*, const Launch*) = nullptr;
  Result (*suggest_block_size)(int*, int*, CUfunc_st*, void*, std::size_t, int) = nullptr;
  Result (*launch)(const Launch*, CUfunc_st*, const void* const*, void**) = nullptr;
  Result (*get_stream_context)(CUstream_st*, CUctx_st**) = nullptr;
  Result (*create_event)(CUevent_st**, unsigned) = nullptr;
  Result (*destroy_event)(CUevent_st*) = nullptr;
  Result (*record_event)(CUevent_st*, CUstream_st*, unsigned) = nullptr;
  Result (*query_event)(CUevent_st*) = nullptr;
  Result (*get_elapsed_time)(float*, CUevent_st*, CUevent_st*) = nullptr;
  Result (*wait_for_event)(CUstream_st*, CUevent_st*, unsigned) = nullptr;
  Result (*clone_graph)(CUgraph_st**, CUgraph_st*) = nullptr;
  Result (*destroy_graph)(CUgraph_st*) = nullptr;
  Result (*add_record_node)(CUgraphNode_st**, CUgraph_st*, CUgraphNode_st* const*, std::size_t,
                            CUevent_st*) = nullptr;
  Result (*add_edges)(CUgraph_st*, CUgraphNode_st* const*, CUgraphNode_st* const*,
                      std::size_t) = nullptr;
  Result (*remove_edges)(CUgraph_st*, CUgraphNode_st* const*, CUgraphNode_st* const*,
                         std::size_t) = nullptr;
  Result (*create_user_object)(CUuserObject_st**, void*, void (*)(void*), unsigned,
                               unsigned) = nullptr;
  Result (*release_user_object)(CUuserObject_st*, unsigned) = nullptr;
  Result (*give_graph_user_object)(CUgraph_st*, CUuserObject_st*, unsigned, unsigned) = nullptr;
  Result (*encode_tensor_map)(void*, MapElement, std::uint32_t, void*, const std::uint64_t*,
                              const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, int,
                              int, int, int) = nullptr;

  /// Null before CUDA 12.4, which has no green contexts.
  Result (*get_context_resource)(CUctx_st*, DeviceResource*, DeviceResource::Type) = nullptr;

  /// Loads libcuda.so.1, without initialising it. Throws Error if it is absent or too old.
  static const Driver& load();

  /// Null unless something has loaded the driver into this process already.
  static const Driver* if_loaded();

  /// Throws Error, saying that `action` failed, unless `result` is success.
  void check(Result result, std::string_view action, ErrorCode code = ErrorCode::driver) const;
};

}  // namespace kiln::client::cuda
