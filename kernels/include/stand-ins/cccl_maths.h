// <cuda/std/cmath>, which defines some macros of <cmath> again, with the same values.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 47
#include_next <cuda/std/cmath>
#pragma nv_diagnostic pop
