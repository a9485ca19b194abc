// The kernel of own_kernel.cpp. It is compiled when that program runs, so edit it and run again.

__constant__ float coefficients[4];  // Of x^0, x^1 and so on.

// Replaces each value with the polynomial's value there.
template <class T, int degree>
__global__ void polynomial(T* values, int count) {
  static_assert(degree < 4, "There are only four coefficients");
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  T result = 0;
  for (int power = degree; power >= 0; --power) result = result * values[i] + coefficients[power];
  values[i] = result;
}
