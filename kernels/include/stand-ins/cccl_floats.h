// <cuda/std/cfloat>, which has the macros of <cfloat> under nvcc. Under NVRTC an older one has
// none, and a newer one defines them again, with the same values.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 47
#include_next <cuda/std/cfloat>
#pragma nv_diagnostic pop
#ifndef __KILN_OWN_FLOAT_LIMITS
#include <cfloat>
#endif
