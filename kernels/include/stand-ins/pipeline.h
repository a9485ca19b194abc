// <cuda_pipeline.h> and <cuda_awbarrier.h>. Told of NVRTC, their first parts would declare a
// global uint64_t that is not the host's.
#ifndef __KILN_PIPELINE_H
#define __KILN_PIPELINE_H

#if defined(__KILN_HOST_INTEGERS) || defined(__KILN_INTEGERS_H)
#include <nv/target>

#undef __CUDACC_RTC__
#include <cuda_pipeline_helpers.h>
#if __CUDA_ARCH__ >= 700
#include <cuda_awbarrier_helpers.h>
#endif
#define __CUDACC_RTC__ 1
#endif

#include_next <cuda_pipeline.h>

#endif
