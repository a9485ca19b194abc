// Modules, their functions, and launches.

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "tests/fake_driver/libcuda/entry.hpp"
#include "tests/fake_driver/libcuda/kernels.hpp"

using namespace kiln::fake;  // NOLINT(google-build-using-namespace): entry points are global.

namespace {

int blocks_per_multiprocessor(unsigned threads, std::size_t shared_bytes) {
  return static_cast<int>(
      std::min(std::size_t{threads_per_multiprocessor} / threads,
               shared_bytes_with_opt_in / std::max(shared_bytes, std::size_t{1})));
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

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h's are in another style.

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  ENTER(context);
  CUmod_st module = read_image(image);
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
  function.symbol = module->functions.find(name)->first;
  function.attributes.insert({{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, machine().max_threads},
                              {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, machine().static_shared_bytes},
                              {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               shared_bytes_without_opt_in - machine().static_shared_bytes},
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
  *clusters = blocks * multiprocessors_for_clusters / static_cast<int>(cluster_size(*config));
  return check_shape(function, *config);
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction function,
                                          CUoccupancyB2DSize /*bytes_for_block*/,
                                          std::size_t shared_bytes, int /*most*/) {
  ENTER(context);
  *block = function->attributes.at(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  *grid = blocks_per_multiprocessor(static_cast<unsigned>(*block), shared_bytes) * multiprocessors;
  CUlaunchConfig config{};
  config.sharedMemBytes = static_cast<unsigned>(shared_bytes);
  return check_shape(function, config);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  ENTER(context);
  Launch& launch = machine().last_launch;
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
  for (void* const* next = arguments; std::string & bytes : machine().arguments)
    std::memcpy(bytes.data(), *next++, bytes.size());
  for (auto& [name, bytes] : function->module->variables) {
    if (machine().stores != 0 && bytes.size() == sizeof machine().stores)
      std::memcpy(bytes.data(), &machine().stores, bytes.size());
  }
  if (const CUresult refusal = check_shape(function, *config); refusal != CUDA_SUCCESS)
    return refusal;
  if (machine().capture == 0) run_kernel(function->symbol, arguments);
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
