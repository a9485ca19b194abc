#include "client/src/ops/shapes.hpp"

#include <algorithm>
#include <bit>

namespace kiln::ops {
namespace {

constexpr std::size_t warp_size = 32;
constexpr std::size_t largest_grid = 0x7fffffff;

constexpr std::size_t divide_up(std::size_t a, std::size_t b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

std::uint32_t narrow(std::size_t number) {
  return static_cast<std::uint32_t>(number);
}

}  // namespace

std::uint32_t blocks_for(std::size_t bytes, std::size_t bytes_per_block, std::uint32_t most) {
  return narrow(
      std::max<std::size_t>(std::min<std::size_t>(divide_up(bytes, bytes_per_block), most), 1));
}

RowShape row_shape(std::size_t rows, std::size_t row_bytes, std::uint32_t largest_cluster) {
  constexpr std::size_t bytes_per_thread = 128;
  constexpr std::size_t block_in_a_cluster = 512;
  constexpr std::size_t largest_block = 1024;

  const std::size_t threads = divide_up(row_bytes, bytes_per_thread);
  const std::size_t cluster =
      std::min<std::size_t>(std::bit_ceil(divide_up(threads, block_in_a_cluster)), largest_cluster);
  const std::size_t block = std::min(divide_up(threads, cluster * warp_size) * warp_size,
                                     cluster > 1 ? block_in_a_cluster : largest_block);
  return {.grid = narrow(std::min(rows, largest_grid / cluster) * cluster),
          .block = narrow(block),
          .cluster = narrow(cluster)};
}

HistogramShape histogram_shape(std::size_t n, std::size_t element_bytes, std::size_t bins,
                               std::uint32_t resident_blocks, std::size_t most_shared_bytes) {
  constexpr std::size_t bytes_per_round = 64 * 1024;
  constexpr std::size_t largest_team = 12;
  constexpr std::size_t most_for_a_block = std::size_t{1} << 31U;  // Its counters have 32 bits.

  const std::size_t team = divide_up(bins, most_shared_bytes / sizeof(std::uint32_t));
  const std::uint32_t busy = blocks_for(n * element_bytes, bytes_per_round, resident_blocks);
  // Each team ends by adding all its bins to the result, which must be the smaller part of its
  // work.
  if (team > std::min<std::size_t>(largest_team, resident_blocks) || n < 2 * bins)
    return {.grid = busy};

  const std::size_t teams =
      std::max(std::min<std::size_t>({busy, resident_blocks / team, n / (2 * bins)}),
               divide_up(n, most_for_a_block));
  return {.grid = narrow(teams * team), .slice = narrow(divide_up(bins, team))};
}

}  // namespace kiln::ops
