// Two ways to divide a grid into teams of threads, each of which takes a row.
#pragma once

#include <kiln/block_reduce.cuh>
#include <kiln/cluster_reduce.cuh>

#include "vectors.cuh"

// Where there are no clusters, each block is a cluster of one.
struct ClusterTeam {
  enum : bool { takes_long_rows = true };

  __device__ int size() const { return kiln::cluster_size() * kiln::block_size(); }
  __device__ int rank() const {
    return kiln::cluster_rank() * kiln::block_size() + kiln::thread_rank();
  }
  __device__ size_t index() const { return kiln::cluster_index(); }
  __device__ size_t count() const { return kiln::cluster_count(); }

  template <class Value, class Merge>
  __device__ Value reduce(Value value, Merge merge) const {
    return kiln::cluster_size() > 1 ? kiln::cluster_reduce(value, merge)
                                    : kiln::block_reduce(value, merge);
  }
};

// Up to 16 neighbouring lanes, in a block of whole warps.
struct LaneTeam {
  enum : bool { takes_long_rows = false };

  __device__ int size() const { return 1 << log_size; }
  __device__ int rank() const { return kiln::thread_rank() & (size() - 1); }
  __device__ size_t index() const {
    return (kiln::block_index() * kiln::block_size() + kiln::thread_rank()) >> log_size;
  }
  __device__ size_t count() const { return kiln::block_count() * kiln::block_size() >> log_size; }

  template <class Value, class Merge>
  __device__ Value reduce(Value value, Merge merge) const {
    struct Words {
      unsigned each[sizeof(Value) / sizeof(unsigned)];
    };
    const unsigned lanes = ((1U << size()) - 1) << (kiln::lane_index() - rank());
    for (int step = 1; step < size(); step *= 2) {
      auto other = bit_cast<Words>(value);
#pragma unroll
      for (unsigned& word : other.each) word = __shfl_xor_sync(lanes, word, step);
      // The lower lane's comes first for both, or they could round differently.
      const bool is_lower = (rank() & step) == 0;
      value = merge(is_lower ? value : bit_cast<Value>(other),
                    is_lower ? bit_cast<Value>(other) : value);
    }
    return value;
  }

  int log_size;
};
