#include "client/ops/shapes.hpp"

#include <algorithm>
#include <bit>

namespace kiln::ops {
namespace {

constexpr std::size_t warp_size = 32;
constexpr std::size_t largest_block = 1024;
constexpr std::size_t largest_grid = 0x7fffffff;

constexpr std::size_t divide_up(std::size_t a, std::size_t b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

std::uint32_t narrow(std::size_t number) {
  return static_cast<std::uint32_t>(number);
}

// The block that gives a team of `cluster` blocks at least `threads`.
std::size_t block_for(std::size_t threads, std::size_t cluster) {
  return divide_up(threads, cluster * warp_size) * warp_size;
}

// A multiprocessor has registers for 1,024 threads, and the more of them hold a share of a row the
// better. It hides a team's barriers best with three blocks or more, and clusters of more than
// eight leave some multiprocessors idle. Each of those two costs about as much as 7% of the
// threads.
std::size_t cluster_for(std::size_t threads, std::size_t largest_cluster) {
  constexpr std::size_t smallest_block = 128;  // Blocks of 96 lose a tenth, and of 64 a third.
  std::size_t best = largest_cluster;
  double best_score = 0;
  for (std::size_t cluster = 2; cluster <= largest_cluster; ++cluster) {
    const std::size_t block = block_for(threads, cluster);
    if (block < smallest_block || block > largest_block / 2) continue;
    const std::size_t resident = largest_block / block;
    const double score = static_cast<double>(resident * threads) / static_cast<double>(cluster) *
                         (resident < 3 ? 0.93 : 1) * (cluster > 8 ? 0.92 : 1);
    if (score <= best_score) continue;
    best = cluster;
    best_score = score;
  }
  return best;
}

}  // namespace

std::uint32_t blocks_for(std::size_t bytes, std::size_t bytes_per_block, std::uint32_t most) {
  return narrow(
      std::max<std::size_t>(std::min<std::size_t>(divide_up(bytes, bytes_per_block), most), 1));
}

// A thread for each share that rows.cuh keeps in registers.
RowShape row_shape(std::size_t rows, std::size_t columns, std::size_t element_bytes,
                   std::uint32_t largest_cluster, bool has_pairs) {
  std::size_t threads = divide_up(columns, element_bytes == 8 ? 8 : 32);
  if (element_bytes == 2 && has_pairs && threads > warp_size) threads = divide_up(threads, 2);
  if (threads <= warp_size / 2) {
    constexpr std::size_t block = 128;  // The kernel splits it among short rows by itself.
    const std::size_t grid = divide_up(rows, block / std::bit_ceil(threads));
    return {.grid = narrow(std::min(grid, largest_grid)), .block = block};
  }

  const std::size_t cluster =
      threads <= largest_block / 2 ? 1 : cluster_for(threads, largest_cluster);
  const std::size_t block =
      std::min(block_for(threads, cluster), cluster > 1 ? largest_block / 2 : largest_block);
  return {.grid = narrow(std::min(rows, largest_grid / cluster) * cluster),
          .block = narrow(block),
          .cluster = narrow(cluster)};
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
