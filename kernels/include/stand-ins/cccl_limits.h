// <cuda/std/climits>, which defines some macros of <climits> again, with the same values.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 47
#include_next <cuda/std/climits>
#pragma nv_diagnostic pop
