// <thrust/random.h>.
#include_next <thrust/random.h>

#include <kiln-streams.h>
