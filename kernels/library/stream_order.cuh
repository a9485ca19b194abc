// A dependent launch starts while the kernel before it in the stream is still ending, which hides
// part of the gap between two short kernels.
#pragma once

// Its name tells the host that this code waits. An older daemon or bundle serves code that does
// not.
#if KILN_HAS_DEPENDENT_LAUNCH
__device__ bool waits_for_earlier_kernel;
#endif

// Returns once the earlier kernel has ended and its writes are visible, and at once after a plain
// launch. Every kernel calls this before it touches memory.
__device__ inline void wait_for_earlier_kernel() {
#if KILN_HAS_DEPENDENT_LAUNCH
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
