#include <algorithm>
#include <bit>

#include <kiln/tensor_map.hpp>

#include "base/text.hpp"
#include "client/cuda/context.hpp"

namespace kiln {
namespace {

using client::cuda::MapElement;

constexpr std::size_t most_axes = 5;
constexpr std::uint64_t tma_alignment = 16;

// The driver only says that some value is invalid.
template <class... Words>
void require_of_map(bool holds, const Words&... rule) {
  if (!holds)
    throw Error(ErrorCode::invalid_argument, concat("Cannot make a tensor map: ", rule...));
}

// The type matters to the fill, and to a store that reduces.
MapElement map_element(detail::Argument element, bool is_signed) {
  using enum MapElement;
  const bool is_real = element.kind == ValueKind::floating;
  if (element.kind == ValueKind::bfloat16) return bfloat16;
  if (element.size == 1) return uint8;
  if (element.size == 2) return is_real ? float16 : uint16;
  if (is_real) return element.size == 4 ? float32 : float64;
  if (is_signed) return element.size == 4 ? int32 : int64;
  return element.size == 4 ? uint32 : uint64;
}

// The driver numbers 0, `least`, twice that and four times that from 0 to 3.
int choice_of(unsigned bytes, unsigned least, std::string_view name) {
  require_of_map(bytes == 0 || (std::has_single_bit(bytes) && bytes >= least && bytes <= 4 * least),
                 name, " is ", bytes, ", and must be 0, ", least, ", ", 2 * least, " or ",
                 4 * least, '.');
  return static_cast<int>(std::bit_width(bytes / least));
}

// As the driver takes them: the contiguous axis first, and the strides of the others in bytes.
struct MapAxes {
  MapAxes(const Tiling& tiling, std::uint64_t element_size) {
    const std::size_t rank = tiling.shape.size();
    std::uint64_t dense = 1;  // The stride of an axis that follows the last with no gap.
    for (std::size_t at = 0; at < rank; ++at) {
      const std::size_t axis = rank - 1 - at;
      const std::uint64_t length = lengths.at(at) = tiling.shape[axis];
      require_of_map(length >= 1 && length <= 1ULL << 32U, "axis ", axis, " has ", length,
                     " elements, and must have 1 to 2^32.");
      require_of_map(tiling.box[axis] >= 1 && tiling.box[axis] <= 256, "a side of the box is ",
                     tiling.box[axis], ", and must be 1 to 256.");
      box.at(at) = static_cast<std::uint32_t>(tiling.box[axis]);

      const std::uint64_t stride = tiling.strides.empty() ? dense : tiling.strides[axis];
      require_of_map(at > 0 || length == 1 || stride == 1, "the last axis is not contiguous.");
      constexpr std::uint64_t beyond = 1ULL << 40U;
      if (__builtin_mul_overflow(stride, length, &dense)) dense = beyond;
      if (at == 0) continue;
      // An axis of one element has no step, and libraries give it any stride.
      const std::uint64_t bytes = strides.at(at - 1) =
          length == 1 ? tma_alignment : std::min(stride, beyond) * element_size;
      require_of_map(bytes % tma_alignment == 0 && bytes < beyond, "the stride of axis ", axis,
                     " is ", bytes,
                     " bytes, and must be a multiple of 16 below 2^40. Pad the rows.");
    }
  }

  std::array<std::uint64_t, most_axes> lengths{};
  std::array<std::uint64_t, most_axes> strides{};
  std::array<std::uint32_t, most_axes> box{};
};

}  // namespace

TensorMap TensorMap::encode(const void* data, detail::Argument element, bool is_signed,
                            const Tiling& tiling) {
  const std::size_t rank = tiling.shape.size();
  require_of_map(rank >= 1 && rank <= most_axes, "the array has ", rank,
                 " axes, and TMA takes 1 to 5.");
  require_of_map(
      tiling.box.size() == rank && (tiling.strides.empty() || tiling.strides.size() == rank),
      "the box and the strides must have the array's ", rank, " axes.");
  require_of_map(data != nullptr && reinterpret_cast<std::uintptr_t>(data) % tma_alignment == 0,
                 "the array must start at a multiple of 16 bytes.");
  const MapAxes axes(tiling, element.size);
  const int swizzle = choice_of(tiling.swizzle, 32, "swizzle");
  const int promotion = choice_of(tiling.l2_promotion, 64, "l2_promotion");
  const std::uint64_t row = axes.box[0] * element.size;
  require_of_map(row % tma_alignment == 0 && (swizzle == 0 || row <= tiling.swizzle),
                 "a row of the box has ", row,
                 " bytes, and must be a multiple of 16 that is no more than any swizzle.");
  require_of_map(!tiling.fill_with_nan || element.kind == ValueKind::floating ||
                     element.kind == ValueKind::bfloat16,
                 "only floating-point elements can be filled with NaN.");

  const auto context = client::cuda::Context::current_or_primary();
  if (context.device.capability < 90) {
    throw Error(ErrorCode::unsupported_target,
                concat(proto::describe(context.device), " has no TMA (sm_90 or newer does)."));
  }
  const auto& driver = client::cuda::Driver::load();
  constexpr std::array<std::uint32_t, most_axes> every_element = {1, 1, 1, 1, 1};
  TensorMap map{};
  // NOLINTNEXTLINE(*-const-cast): the map is for loads and stores alike.
  driver.check(driver.encode_tensor_map(&map, map_element(element, is_signed),
                                        static_cast<std::uint32_t>(rank), const_cast<void*>(data),
                                        axes.lengths.data(), axes.strides.data(), axes.box.data(),
                                        every_element.data(), /*interleave=*/0, swizzle, promotion,
                                        static_cast<int>(tiling.fill_with_nan)),
               "make a tensor map");
  return map;
}

}  // namespace kiln
