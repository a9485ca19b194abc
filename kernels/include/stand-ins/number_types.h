// For a host library whose header brings in number types that device code goes on to use.
#ifndef __KILN_NUMBER_TYPES_H
#define __KILN_NUMBER_TYPES_H

#include <cuComplex.h>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#endif
