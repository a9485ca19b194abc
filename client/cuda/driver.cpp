#include "client/cuda/driver.hpp"

#include <link.h>

#include <atomic>

#include "base/file.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace kiln::client::cuda {
namespace {

Driver open_driver() {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(
        ErrorCode::no_device,
        "There is no GPU to load a kernel on: the NVIDIA driver's libcuda.so.1 is not installed. "
        "Compiling for a named target works without one.");
  }
  const auto bind = [&](const char* name, auto*& function) {
    if (bind_symbol(library, name, function)) return;
    throw Error(ErrorCode::no_device, concat("The NVIDIA driver has no ", name,
                                             ". Kiln needs one for CUDA 12.0 (525) or newer."));
  };

  Driver driver;
  bind("cuInit", driver.init);
  bind("cuDriverGetVersion", driver.get_version);
  bind("cuGetErrorName", driver.get_error_name);
  bind("cuGetErrorString", driver.get_error_text);
  bind("cuDeviceGet", driver.get_device);
  bind("cuDeviceGetName", driver.get_device_name);
  bind("cuDeviceGetAttribute", driver.get_device_attribute);
  bind("cuDevicePrimaryCtxRetain", driver.retain_primary_context);
  bind("cuCtxGetCurrent", driver.get_context);
  bind("cuCtxSetCurrent", driver.set_context);
  bind("cuCtxPushCurrent_v2", driver.push_context);
  bind("cuCtxPopCurrent_v2", driver.pop_context);
  bind("cuCtxGetDevice", driver.get_context_device);
  bind("cuCtxGetId", driver.get_context_id);
  bind("cuModuleLoadData", driver.load_module);
  bind("cuModuleUnload", driver.unload_module);
  bind("cuModuleGetFunction", driver.get_function);
  bind("cuModuleGetGlobal_v2", driver.get_variable);
  bind("cuMemcpyHtoD_v2", driver.copy_to_device);
  bind("cuMemcpyDtoH_v2", driver.copy_to_host);
  bind("cuMemAlloc_v2", driver.allocate);
  bind("cuMemFree_v2", driver.free);
  bind("cuMemcpyAsync", driver.queue_copy);
  bind("cuMemsetD8Async", driver.queue_fill);
  bind("cuPointerGetAttribute", driver.get_pointer_attribute);
  bind("cuStreamSynchronize", driver.synchronize_stream);
  bind("cuStreamGetId", driver.get_stream_id);
  bind("cuStreamGetCaptureInfo_v2", driver.get_capture);
  bind("cuThreadExchangeStreamCaptureMode", driver.exchange_capture_mode);
  bind("cuFuncGetAttribute", driver.get_function_attribute);
  bind("cuFuncSetAttribute", driver.set_function_attribute);
  bind("cuOccupancyMaxActiveBlocksPerMultiprocessor", driver.count_resident_blocks);
  bind("cuOccupancyMaxActiveClusters", driver.count_resident_clusters);
  bind("cuOccupancyMaxPotentialBlockSize", driver.suggest_block_size);
  bind("cuLaunchKernelEx", driver.launch);
  bind("cuStreamGetCtx", driver.get_stream_context);
  bind("cuEventCreate", driver.create_event);
  bind("cuEventDestroy_v2", driver.destroy_event);
  bind("cuEventRecordWithFlags", driver.record_event);
  bind("cuEventQuery", driver.query_event);
  bind("cuEventElapsedTime", driver.get_elapsed_time);
  bind("cuStreamWaitEvent", driver.wait_for_event);
  bind("cuGraphClone", driver.clone_graph);
  bind("cuGraphDestroy", driver.destroy_graph);
  bind("cuGraphAddEventRecordNode", driver.add_record_node);
  bind("cuGraphAddDependencies", driver.add_edges);
  bind("cuGraphRemoveDependencies", driver.remove_edges);
  bind("cuUserObjectCreate", driver.create_user_object);
  bind("cuUserObjectRelease", driver.release_user_object);
  bind("cuGraphRetainUserObject", driver.give_graph_user_object);
  bind("cuTensorMapEncodeTiled", driver.encode_tensor_map);
  bind_symbol(library, "cuCtxGetDevResource", driver.get_context_resource);
  return driver;
}

// dlopen with RTLD_NOLOAD would search the disk on every call in a process that has no driver.
bool driver_is_mapped() {
  const auto is_driver = [](dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
    return file_name_of(object->dlpi_name).starts_with("libcuda.so") ? 1 : 0;
  };
  return ::dl_iterate_phdr(is_driver, nullptr) != 0;
}

}  // namespace

const Driver& Driver::load() {
  static const Driver driver = open_driver();
  return driver;
}

const Driver* Driver::if_loaded() {
  static std::atomic<const Driver*> loaded = nullptr;
  try {
    if (loaded == nullptr && driver_is_mapped()) loaded = &load();
  } catch (const Error&) {
    return nullptr;  // Too old to launch with, which is no reason not to compile.
  }
  return loaded;
}

void Driver::check(Result result, std::string_view action, ErrorCode code) const {
  if (result == 0) return;
  const char* name = nullptr;
  const char* text = nullptr;
  get_error_name(result, &name);
  get_error_text(result, &text);
  throw Error(code, name != nullptr && text != nullptr
                        ? concat("Cannot ", action, ": ", text, " (", name, ").")
                        : concat("Cannot ", action, ": CUDA error ", result, "."));
}

}  // namespace kiln::client::cuda
