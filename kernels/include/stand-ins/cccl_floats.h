// <cuda/std/cfloat>, which has the macros of <cfloat> only under nvcc.
#include <cfloat>
#include_next <cuda/std/cfloat>
