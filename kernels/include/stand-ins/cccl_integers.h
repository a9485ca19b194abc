// <cuda/std/cstdint>. Under NVRTC the toolkit's declares a global int64_t that is not <cstdint>'s,
// and "fast" integers that are narrower than the host's.
#ifndef __KILN_CCCL_INTEGERS_H
#define __KILN_CCCL_INTEGERS_H

#include <kiln-cccl-namespace.h>

#if defined(__KILN_HOST_INTEGERS) || defined(__KILN_INTEGERS_H)

#include <cstdint>

#include <cuda/std/climits>
#include <cuda/std/version>

#define __KILN_IN_CUDA_STD(suffix) \
  using ::int##suffix;             \
  using ::uint##suffix;
__KILN_BEGIN_CUDA_STD
__KILN_IN_CUDA_STD(8_t)
__KILN_IN_CUDA_STD(16_t)
__KILN_IN_CUDA_STD(32_t)
__KILN_IN_CUDA_STD(64_t)
__KILN_IN_CUDA_STD(_fast8_t)
__KILN_IN_CUDA_STD(_fast64_t)
__KILN_IN_CUDA_STD(_least8_t)
__KILN_IN_CUDA_STD(_least16_t)
__KILN_IN_CUDA_STD(_least32_t)
__KILN_IN_CUDA_STD(_least64_t)
__KILN_IN_CUDA_STD(max_t)
__KILN_IN_CUDA_STD(ptr_t)
__KILN_END_CUDA_STD

#else

// With no standard header in the request, int64_t stays `long long`, as sources for NVRTC expect.
#define int_fast16_t __kiln_narrow_int_fast16_t
#define int_fast32_t __kiln_narrow_int_fast32_t
#define uint_fast16_t __kiln_narrow_uint_fast16_t
#define uint_fast32_t __kiln_narrow_uint_fast32_t
#include_next <cuda/std/cstdint>
#undef int_fast16_t
#undef int_fast32_t
#undef uint_fast16_t
#undef uint_fast32_t
typedef long int_fast16_t, int_fast32_t;
typedef unsigned long uint_fast16_t, uint_fast32_t;

#undef INT_FAST16_MIN
#undef INT_FAST16_MAX
#undef UINT_FAST16_MAX
#undef INT_FAST32_MIN
#undef INT_FAST32_MAX
#undef UINT_FAST32_MAX
#define INT_FAST16_MIN LONG_MIN
#define INT_FAST16_MAX LONG_MAX
#define UINT_FAST16_MAX ULONG_MAX
#define INT_FAST32_MIN LONG_MIN
#define INT_FAST32_MAX LONG_MAX
#define UINT_FAST32_MAX ULONG_MAX

#endif

__KILN_BEGIN_CUDA_STD
using ::int_fast16_t;
using ::int_fast32_t;
using ::uint_fast16_t;
using ::uint_fast32_t;
__KILN_END_CUDA_STD

#endif
