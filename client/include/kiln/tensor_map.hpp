#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <kiln/kernel.hpp>

namespace kiln {

/// How TMA cuts an array into boxes. Axes are in row-major order, so the last one is contiguous.
/// A kernel gives TMA its coordinates in the opposite order.
struct Tiling {
  std::vector<std::uint64_t> shape;  ///< In elements, for one to five axes.
  std::vector<std::uint64_t> box;    ///< What one copy moves.

  /// In elements. With none, the array is contiguous.
  std::vector<std::uint64_t> strides = {};

  unsigned swizzle = 0;       ///< Of a box in shared memory: 0, 32, 64 or 128 bytes.
  unsigned l2_promotion = 0;  ///< How much a read brings into L2: 0, 64, 128 or 256 bytes.

  /// What lies outside the array is read as NaN, and not as zero.
  bool fill_with_nan = false;
};

/// A CUtensorMap, which a kernel takes as a `const __grid_constant__` parameter.
struct KILN_API TensorMap {
  alignas(128) std::array<std::byte, 128> bytes;

  /// For `tensor_map`.
  static TensorMap encode(const void* data, detail::Argument element, bool is_signed,
                          const Tiling& tiling);
};

/// The map of the array at `data`, on the current device. `T` has 1, 2, 4 or 8 bytes. Throws Error
/// with the rule of TMA that the array or the box breaks.
template <class T>
TensorMap tensor_map(const T* data, const Tiling& tiling) {
  if constexpr (std::is_same_v<T, __half>) {
    return TensorMap::encode(data, {2, ValueKind::floating}, false, tiling);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return TensorMap::encode(data, {2, ValueKind::bfloat16}, false, tiling);
  } else {
    static_assert(sizeof(T) <= 8 && 8 % sizeof(T) == 0, "TMA has no element of that size");
    return TensorMap::encode(data, detail::argument_of<T>(), std::is_signed_v<T>, tiling);
  }
}

}  // namespace kiln
