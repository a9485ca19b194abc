// Operators for the reductions. Any other associative callable `Value(Value, Value)` works too;
// these have names so that a primitive can recognise them and use an instruction made for the job.
#pragma once

namespace kiln {

struct Sum {
  template <class Value>
  __device__ Value operator()(Value a, Value b) const {
    return a + b;
  }
};

/// For float and double, a NaN loses to a number on either side, as in `fmin`.
struct Min {
  template <class Value>
  __device__ Value operator()(Value a, Value b) const {
    return b < a ? b : a;
  }
  __device__ float operator()(float a, float b) const { return fminf(a, b); }
  __device__ double operator()(double a, double b) const { return fmin(a, b); }
};

/// For float and double, a NaN loses to a number on either side, as in `fmax`.
struct Max {
  template <class Value>
  __device__ Value operator()(Value a, Value b) const {
    return a < b ? b : a;
  }
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
  __device__ double operator()(double a, double b) const { return fmax(a, b); }
};

}  // namespace kiln
