#pragma once

#include <cstddef>
#include <cstdint>

/// How the built-in kernels are launched. Every shape gives the right answer; these are the fast
/// ones. The figures are from an H100, for 2^28 four-byte elements.
namespace kiln::ops {

/// Enough blocks for `bytes` at `bytes_per_block` each: at least one, and at most `most`.
std::uint32_t blocks_for(std::size_t bytes, std::size_t bytes_per_block, std::uint32_t most);

struct RowShape {
  std::uint32_t grid = 0;
  std::uint32_t block = 0;
  std::uint32_t cluster = 1;
};

/// With `has_pairs`, the code handles two-byte numbers two at a time.
RowShape row_shape(std::size_t rows, std::size_t columns, std::size_t element_bytes,
                   std::uint32_t largest_cluster, bool has_pairs);

struct HistogramShape {
  std::uint32_t grid = 0;
  std::uint32_t slice = 0;  ///< The bins in each block's shared memory; 0 for first comers.
  std::size_t shared_bytes = 0;
};

HistogramShape histogram_shape(std::size_t n, std::size_t element_bytes, std::size_t bins,
                               std::uint32_t resident_blocks, std::size_t max_shared_bytes);

}  // namespace kiln::ops
