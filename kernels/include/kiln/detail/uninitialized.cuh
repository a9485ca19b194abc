// Storage for the primitives' own shared memory. Not public.
#pragma once

namespace kiln::detail {

/// Room for a T that runs no constructor, because a `__shared__` variable may not have one.
template <class T>
struct Uninitialized {
  __device__ T& get() { return *reinterpret_cast<T*>(bytes); }

  alignas(T) unsigned char bytes[sizeof(T)];
};

}  // namespace kiln::detail
