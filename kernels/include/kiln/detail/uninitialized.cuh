// Storage for the primitives' own shared memory. Not public.
#pragma once

namespace kiln::detail {

/// Room for a Value that runs no constructor, because a `__shared__` variable may not have one.
template <class Value>
struct Uninitialized {
  __device__ Value& get() { return *reinterpret_cast<Value*>(bytes); }

  alignas(Value) unsigned char bytes[sizeof(Value)];
};

}  // namespace kiln::detail
