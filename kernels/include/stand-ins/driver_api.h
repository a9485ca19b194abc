// <cuda.h>, for its types. NVRTC refuses even the declaration of a host function, so the calling
// convention that the header uses on Windows marks them as device functions, which nothing defines.
#ifndef __KILN_DRIVER_API_H
#define __KILN_DRIVER_API_H

#include <stdint.h>
#include <stdlib.h>

// Callbacks (CUDA_CB) have the same convention, and must stay unmarked. A macro does not expand
// inside itself, which tells the two apart.
#define __KILN_MARK_CUDA_CB
#define __KILN_MARK___stdcall __device__
#define __KILN_PASTE_MARK(name) __KILN_MARK_##name
#define __KILN_MARK(name) __KILN_PASTE_MARK(name)

#define _WIN32
#define __stdcall __KILN_MARK(CUDA_CB)
#include_next <cuda.h>
#undef __stdcall
#undef _WIN32

// As the header leaves them on Linux.
#undef CUDA_CB
#define CUDA_CB
#undef CUDAAPI
#define CUDAAPI

#endif
