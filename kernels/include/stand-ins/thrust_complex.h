// <thrust/complex.h>. NVRTC refuses its conversion to std::complex, which is marked __host__.
#include <thrust/detail/config.h>

#include <cuda/std/cmath>
#include <cuda/std/limits>
#include <kiln-streams.h>

#undef _CCCL_HOST
#define _CCCL_HOST __host__ __device__
#include_next <thrust/complex.h>
#undef _CCCL_HOST
#define _CCCL_HOST __host__
