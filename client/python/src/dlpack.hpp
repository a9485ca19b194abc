#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>

/// What nanobind does not declare of DLPack's C interface.
namespace kiln::python::dlpack {

using Tensor = nanobind::dlpack::dltensor;

struct VersionedTensor {
  static constexpr std::uint64_t read_only = 1;
  static constexpr std::uint64_t copied = 2;

  std::uint32_t major;
  std::uint32_t minor;
  void* owner;
  void (*release)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

/// The table of C functions that DLPack 1.3 lets an array's type offer.
struct Exchange {
  std::uint32_t major;
  std::uint32_t minor;
  const Exchange* older;
  void* allocate;
  int (*lend)(void* object, VersionedTensor** out);
  void* adopt;
  int (*view)(void* object, Tensor* out);
  int (*current_stream)(std::int32_t device_type, std::int32_t device, void** out);
};

}  // namespace kiln::python::dlpack
