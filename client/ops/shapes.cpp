#include "client/ops/shapes.hpp"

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

// A thread for each share that rows.cuh keeps in registers. Alone, a block of 1,024 is as fast as
// any cluster: 717 us for 32,768 columns. At 65,536 it takes 789 us, and four blocks of 512 take
// 718.
RowShape row_shape(std::size_t rows, std::size_t columns, std::size_t element_bytes,
                   std::uint32_t largest_cluster, bool has_pairs) {
  constexpr std::size_t largest_block = 1024;
  std::size_t threads = divide_up(columns, element_bytes == 8 ? 8 : 32);
  if (element_bytes == 2 && has_pairs && threads > warp_size) threads = divide_up(threads, 2);
  if (threads <= warp_size / 2) {
    constexpr std::size_t block = 128;  // The kernel splits it among short rows by itself.
    const std::size_t grid = divide_up(rows, block / std::bit_ceil(threads));
    return {.grid = narrow(std::min(grid, largest_grid)), .block = block};
  }

  const std::size_t cluster =
      threads <= largest_block
          ? 1
          : std::min<std::size_t>(std::bit_ceil(divide_up(threads, largest_block / 2)),
                                  largest_cluster);
  const std::size_t block = std::min(divide_up(threads, cluster * warp_size) * warp_size,
                                     cluster > 1 ? largest_block / 2 : largest_block);
  return {.grid = narrow(std::min(rows, largest_grid / cluster) * cluster),
          .block = narrow(block),
          .cluster = narrow(cluster)};
}

// 742 us against 749, for 262,144 floats with weights.
RowShape with_portable_cluster(RowShape shape) {
  if (shape.cluster <= 8 || shape.block < 512) return shape;
  return {.grid = shape.grid / 2, .block = 2 * shape.block, .cluster = shape.cluster / 2};
}

HistogramShape histogram_shape(std::size_t n, std::size_t element_bytes, std::size_t bins,
                               std::uint32_t resident_blocks, std::size_t max_shared_bytes) {
  constexpr std::size_t bytes_per_round = std::size_t{64} * 1024;
  constexpr std::size_t first_comers_bytes = std::size_t{32} * 1024;
  // Teams of 2, 5 and 10 take 407, 901 and 1,691 us. First comers take 3,100 on uniform values.
  constexpr std::size_t largest_team = 16;
  constexpr std::size_t max_for_a_block = std::size_t{1} << 31U;  // Its counters have 32 bits.

  const std::size_t team = divide_up(bins, max_shared_bytes / sizeof(std::uint32_t));
  const std::uint32_t busy = blocks_for(n * element_bytes, bytes_per_round, resident_blocks);
  // Each team ends by adding all its bins to the result, which must be the smaller part of its
  // work.
  if (team > std::min<std::size_t>(largest_team, resident_blocks) || n < 2 * bins)
    return {.grid = std::max(busy, narrow(divide_up(n, max_for_a_block))),
            .shared_bytes = first_comers_bytes};

  const std::size_t teams =
      std::max(std::min<std::size_t>({busy, resident_blocks / team, n / (2 * bins)}),
               divide_up(n, max_for_a_block));
  const std::size_t slice = divide_up(bins, team);
  return {.grid = narrow(teams * team),
          .slice = narrow(slice),
          .shared_bytes = slice * sizeof(std::uint32_t)};
}

}  // namespace kiln::ops
