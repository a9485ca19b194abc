// A barrier for the whole grid.
#pragma once

#include <kiln/thread.cuh>

#ifndef KILN_HAS_GRID_SYNC
#error "KILN_HAS_GRID_SYNC is not defined. Compile with Kiln, or define it as 0 or 1."
#endif

namespace kiln {
namespace detail {

/// The counter that the driver provides for a cooperative launch: the second word of a workspace
/// whose address is in two special registers. Kiln knows a kernel that syncs the grid by these
/// reads, the trap and the atomic in `arrive_at`.
__device__ inline unsigned* grid_counter() {
  unsigned high;
  unsigned low;
  asm("mov.u32 %0, %%envreg1;" : "=r"(high));
  asm("mov.u32 %0, %%envreg2;" : "=r"(low));
  if ((high | low) == 0) __trap();  // The launch was not cooperative.
  return reinterpret_cast<unsigned*>(size_t{high} << 32 | low) + 1;
}

/// Publishes the block's writes, adds `share` and returns the count before that.
__device__ inline unsigned arrive_at(unsigned* counter, unsigned share) {
#if __CUDA_ARCH__ >= 700
  unsigned before;
  asm volatile("atom.release.gpu.add.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(counter), "r"(share)
               : "memory");
  return before;
#else
  __threadfence();
  return atomicAdd(counter, share);
#endif
}

/// Reads the count, and keeps later reads behind this one.
__device__ inline unsigned observe(const unsigned* counter) {
  unsigned count;
#if __CUDA_ARCH__ >= 700
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
#else
  count = *static_cast<const volatile unsigned*>(counter);
  __threadfence();
#endif
  return count;
}

}  // namespace detail

/// Waits for every thread of the grid. What any of them wrote before is then visible to all.
///
/// Every thread must make the call. Kiln launches a kernel that has one cooperatively, so all its
/// blocks must fit on the device at once. There is no fallback: a barrier among blocks that may not
/// be running would hang. It is a template so that only a call fails to compile, not the include.
template <bool available = KILN_HAS_GRID_SYNC>
__device__ void grid_sync() {
  static_assert(available,
                "kiln::grid_sync() needs grid-wide synchronisation (sm_60 or newer), which this "
                "compile lacks. Guard it with #if KILN_HAS_GRID_SYNC, and split the kernel in two "
                "launches otherwise.");
  __syncthreads();
  if (thread_rank() == 0) {
    // The blocks' shares add up to the top bit, so the last to arrive flips it and leaves the rest
    // as they were. Cooperative groups count the same way, so a kernel can use both.
    constexpr unsigned phase = 1U << 31;
    const unsigned share = block_index() == 0 ? phase - unsigned(block_count() - 1) : 1;
    unsigned* const counter = detail::grid_counter();
    const unsigned own_phase = detail::arrive_at(counter, share) & phase;
    while ((detail::observe(counter) & phase) == own_phase) continue;
  }
  __syncthreads();
}

}  // namespace kiln
