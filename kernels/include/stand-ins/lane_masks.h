// The __lanemask_* functions that old code calls, for both compilers. They are templates, so that
// a source's own function of the same name is the one that is called.
#if __cplusplus >= 201103L
#define __KILN_LANE_MASK(order)                              \
  template <class = void>                                    \
  __device__ inline unsigned __lanemask_##order() {          \
    unsigned __mask;                                         \
    asm("mov.u32 %0, %%lanemask_" #order ";" : "=r"(__mask)); \
    return __mask;                                           \
  }
__KILN_LANE_MASK(lt)
__KILN_LANE_MASK(le)
__KILN_LANE_MASK(eq)
__KILN_LANE_MASK(ge)
__KILN_LANE_MASK(gt)
#undef __KILN_LANE_MASK
#endif
