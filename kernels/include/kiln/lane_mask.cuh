// Masks of the lanes around the calling one, where bit N stands for lane N. They take no account of
// which lanes exist or are active: AND one with a ballot or a `match_any` for that.
#pragma once

namespace kiln {

/// The lanes below this one.
__device__ inline unsigned lanemask_lt() {
  unsigned mask;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
  return mask;
}

/// This lane and those below it.
__device__ inline unsigned lanemask_le() {
  unsigned mask;
  asm("mov.u32 %0, %%lanemask_le;" : "=r"(mask));
  return mask;
}

/// This lane alone.
__device__ inline unsigned lanemask_eq() {
  unsigned mask;
  asm("mov.u32 %0, %%lanemask_eq;" : "=r"(mask));
  return mask;
}

/// This lane and those above it.
__device__ inline unsigned lanemask_ge() {
  unsigned mask;
  asm("mov.u32 %0, %%lanemask_ge;" : "=r"(mask));
  return mask;
}

/// The lanes above this one.
__device__ inline unsigned lanemask_gt() {
  unsigned mask;
  asm("mov.u32 %0, %%lanemask_gt;" : "=r"(mask));
  return mask;
}

}  // namespace kiln
