// libcu++'s size_t and its like. Under NVRTC its max_align_t is half the size of the host's.
#ifndef __KILN_CCCL_TYPES_H
#define __KILN_CCCL_TYPES_H

#include <kiln-cccl-namespace.h>

#define max_align_t __kiln_small_max_align_t
#include_next <cuda/std/__cstddef/types.h>
#undef max_align_t

__KILN_BEGIN_CUDA_STD
using ::__kiln::max_align_t;
__KILN_END_CUDA_STD

#endif
