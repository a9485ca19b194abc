// Memory, copies and tensor maps.

#include <cstring>

#include "tests/fake_driver/libcuda/entry.hpp"

using namespace kiln::fake;  // NOLINT(google-build-using-namespace): entry points are global.

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h's are in another style.

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size) {
  ENTER(context);
  std::memcpy(on_host(to), from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t size) {
  ENTER(context);
  std::memcpy(to, on_host(from), size);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
  ENTER(context);
  std::vector<char> bytes(size, '?');
  *address = on_device(bytes.data(), current()->device);
  machine().allocations[*address] = std::move(bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  ENTER(context);
  REQUIRE(machine().allocations.erase(address) == 1, INVALID_VALUE);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream /*stream*/) {
  ENTER(context);
  std::memcpy(on_host(to), on_host(from), size);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, std::size_t size,
                         CUstream /*stream*/) {
  ENTER(context);
  std::memset(on_host(to), byte, size);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  ENTER(init);
  const int device = static_cast<int>(address >> 48U) - 1;
  // No process has the addresses just below the first GPU's, so they stand for pinned memory.
  if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && address >> 47U == 1)
    return give(static_cast<int*>(value), int{CU_MEMORYTYPE_HOST});
  REQUIRE(device >= 0, INVALID_VALUE);
  return give(static_cast<int*>(value),
              attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL ? device : 0);
}

// The map is its arguments as text.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* /*data*/, const cuuint64_t* lengths,
                                const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* /*steps*/, CUtensorMapInterleave /*interleave*/,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  ENTER(context);
  std::string text = "type " + std::to_string(type);
  for (cuuint32_t axis = 0; axis < rank; ++axis) {
    text += ", " + std::to_string(box[axis]) + " of " + std::to_string(lengths[axis]);
    if (axis > 0) text += " by " + std::to_string(strides[axis - 1]);
  }
  text += ", " + std::to_string(swizzle) + std::to_string(promotion) + std::to_string(fill);
  text.resize(sizeof *map);
  std::memcpy(map, text.data(), text.size());
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
