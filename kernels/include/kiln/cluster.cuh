// A thread-block cluster: blocks that run at the same time and can reach each other's shared
// memory. Without KILN_HAS_CLUSTERS, or in a launch that names no cluster, each block is a cluster
// of one, so code written on these functions runs everywhere.
#pragma once

#include <kiln/thread.cuh>

#ifndef KILN_HAS_CLUSTERS
#error "KILN_HAS_CLUSTERS is not defined. Compile with Kiln, or define it as 0 or 1."
#endif

namespace kiln {

/// This block's place in its cluster, below `cluster_size()`.
__device__ inline unsigned cluster_rank() {
#if KILN_HAS_CLUSTERS
  unsigned rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
#else
  return 0;
#endif
}

/// The blocks in a cluster.
__device__ inline unsigned cluster_size() {
#if KILN_HAS_CLUSTERS
  unsigned size;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
  return size;
#else
  return 1;
#endif
}

/// This cluster's place in the grid, x fastest, below `cluster_count()`.
__device__ inline unsigned long long cluster_index() {
#if KILN_HAS_CLUSTERS
  const dim3 index = __clusterIdx();
  const dim3 count = __clusterGridDimInClusters();
  return index.x + 1ULL * count.x * (index.y + count.y * index.z);
#else
  return block_index();
#endif
}

/// The clusters in the grid.
__device__ inline unsigned long long cluster_count() {
#if KILN_HAS_CLUSTERS
  const dim3 count = __clusterGridDimInClusters();
  return 1ULL * count.x * (count.y * count.z);
#else
  return block_count();
#endif
}

/// Waits for every thread of the cluster. What any of them wrote before is then visible to all.
__device__ inline void cluster_sync() {
#if KILN_HAS_CLUSTERS
  asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory");
#else
  __syncthreads();
#endif
}

/// The copy of `shared`, an address in this block's shared memory, that block `rank` holds.
///
/// A block's shared memory exists only while it runs. Call `cluster_sync()` before the first access
/// to a peer's, and again between the last access and the end of the kernel.
template <class Value>
__device__ Value* cluster_peer(Value* shared, [[maybe_unused]] unsigned rank) {
#if KILN_HAS_CLUSTERS
  Value* peer;
  asm("mapa.u64 %0, %1, %2;" : "=l"(peer) : "l"(shared), "r"(rank));
  return peer;
#else
  return shared;
#endif
}

}  // namespace kiln
