// What nearly all of Thrust's headers bring in for device code.
#ifndef __KILN_THRUST_BASICS_H
#define __KILN_THRUST_BASICS_H

// CCCL 2 warns of its own deprecated types.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1444
#include <thrust/functional.h>
#include <thrust/pair.h>
#include <thrust/tuple.h>
#pragma nv_diagnostic pop

#include <cuda/std/__algorithm/max.h>
#include <cuda/std/__algorithm/min.h>

#include <cuda/std/utility>

THRUST_NAMESPACE_BEGIN
using ::cuda::std::max;
using ::cuda::std::min;
using ::cuda::std::swap;
THRUST_NAMESPACE_END

#endif
