// The tuner's own kernels. libkiln holds this text, and has it compiled when a search starts.

// A floating-point format, as IEEE 754 lays them out. With no fraction bits, plain bytes.
struct Layout {
  int bytes;
  int fraction_bits;
};

using Count = unsigned long long;

__device__ inline Count bits_at(const void* data, Count index, Layout layout) {
  if (layout.bytes == 1) return static_cast<const unsigned char*>(data)[index];
  if (layout.bytes == 2) return static_cast<const unsigned short*>(data)[index];
  if (layout.bytes == 4) return static_cast<const unsigned*>(data)[index];
  return static_cast<const Count*>(data)[index];
}

__device__ inline double value_of(Count bits, Layout layout) {
  const int sign_bit = (8 * layout.bytes) - 1;
  const int highest = (1 << (sign_bit - layout.fraction_bits)) - 1;
  const Count one = Count{1} << layout.fraction_bits;
  const int exponent = static_cast<int>(bits >> layout.fraction_bits) & highest;
  const Count fraction = bits & (one - 1);
  const bool has_infinity = layout.fraction_bits != 3;  // E4M3 has none, and only one NaN.
  if (exponent == highest && fraction != 0 && (has_infinity || fraction == one - 1)) return nan("");
  const int power = exponent == highest && has_infinity
                        ? 4096
                        : (exponent == 0 ? 1 : exponent) - (highest / 2) - layout.fraction_bits;
  const double size = ldexp(static_cast<double>(fraction | (exponent == 0 ? 0 : one)), power);
  return (bits >> sign_bit) != 0 ? -size : size;
}

__device__ inline bool is_near(double got, double wanted, double tolerance, double scale) {
  if (!isfinite(got) || !isfinite(wanted)) return got == wanted || (isnan(got) && isnan(wanted));
  return fabs(got - wanted) <= tolerance * fmax(fabs(wanted), scale);
}

// Adds the number of wrong elements to tally[0], and raises tally[1] to the complement of the first
// one's index. With no `wanted`, each should be `fill`. With `before`, an element may still be
// `fill` if it was right before the run.
extern "C" __global__ void kiln_compare(const void* got, const void* wanted, const void* before,
                                        Count count, Layout layout, double tolerance, double scale,
                                        Count fill, Count* tally) {
  Count wrong = 0;
  Count first = 0;
  for (Count i = (Count{blockIdx.x} * blockDim.x) + threadIdx.x; i < count;
       i += Count{gridDim.x} * blockDim.x) {
    const Count have = bits_at(got, i, layout);
    const Count want = wanted != nullptr ? bits_at(wanted, i, layout) : fill;
    const auto matches = [&](Count bits) {
      return bits == want ||
             (layout.fraction_bits != 0 &&
              is_near(value_of(bits, layout), value_of(want, layout), tolerance, scale));
    };
    if (matches(have) || (before != nullptr && have == fill && matches(bits_at(before, i, layout))))
      continue;
    if (wrong++ == 0) first = i;
  }
  if (wrong == 0) return;
  atomicAdd(tally, wrong);
  atomicMax(tally + 1, ~first);
}

extern "C" __global__ void kiln_sample(const void* data, Count stride, Count count, Layout layout,
                                       double* values) {
  for (Count i = threadIdx.x; i < count; i += blockDim.x)
    values[i] = value_of(bits_at(data, i * stride, layout), layout);
}

// Reading `count` words leaves the L2 cache with nothing of the candidate's, and nothing to write
// back. The wait keeps the GPU busy until the host has queued the launch that is to be timed.
extern "C" __global__ void kiln_settle(Count* words, Count count, long long cycles) {
  const long long start = clock64();
  Count sum = 0;
  for (Count i = (Count{blockIdx.x} * blockDim.x) + threadIdx.x; i < count;
       i += Count{gridDim.x} * blockDim.x)
    sum += words[i];
  if (sum == 0x0123456789abcdef) *words = 0;  // So that the reads stay.
  while (blockIdx.x == 0 && threadIdx.x == 0 && clock64() - start < cycles) {
  }
}
