// A leaky ReLU, and its gradient.

template <class T>
__global__ void leaky(T* y, const T* x, float slope, size_t n) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) y[i] = float(x[i]) > 0 ? x[i] : T(float(x[i]) * slope);
}

template <class T>
__global__ void leaky_backward(T* grad_x, const T* grad_y, const T* x, float slope, size_t n) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) grad_x[i] = float(x[i]) > 0 ? grad_y[i] : T(float(grad_y[i]) * slope);
}
