// Copies from global to shared memory that pass through no register and run behind the thread's
// other work. Without KILN_HAS_ASYNC_COPY each is done at once, which meets the same contract.
#pragma once

#if __cplusplus < 201703L
#error "Kiln's device headers need C++17 or later. Drop the -std flag."
#endif

#ifndef KILN_HAS_ASYNC_COPY
#error "KILN_HAS_ASYNC_COPY is not defined. Compile with Kiln, or define it as 0 or 1."
#endif

namespace kiln {
namespace detail {

// A struct can be assigned even if it holds an array.
template <class Value>
__device__ void copy_now(Value* to, const Value* from) {
  struct Whole {
    Value value;
  };
  *reinterpret_cast<Whole*>(to) = *reinterpret_cast<const Whole*>(from);
}

}  // namespace detail

/// Starts to copy `*global` to `*shared`. Until an `async_copy_wait` covers the copy, no thread may
/// use `*shared` or change `*global`.
///
/// Value is trivially copyable, and both addresses are aligned for it. Its alignment sets the size
/// of each transfer: 16 bytes (`float4`) is the fastest, and below 4 the copy is an ordinary one.
template <class Value>
__device__ void async_copy(Value* shared, const Value* global) {
#if KILN_HAS_ASYNC_COPY
  if constexpr (alignof(Value) >= 4) {
    constexpr unsigned piece = alignof(Value) < 16 ? alignof(Value) : 16;
    const auto to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
    const size_t from = __cvta_generic_to_global(global);
#pragma unroll
    for (unsigned at = 0; at < sizeof(Value); at += piece) {
      if constexpr (piece == 16) {  // The only size that can bypass L1.
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to + at), "l"(from + at)
                     : "memory");
      } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to + at), "l"(from + at),
                     "n"(piece)
                     : "memory");
      }
    }
  } else {
    detail::copy_now(shared, global);
  }
#else
  detail::copy_now(shared, global);
#endif
}

/// Makes a group of the copies that this thread has started since its last commit. It may be empty.
__device__ inline void async_copy_commit() {
#if KILN_HAS_ASYNC_COPY
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all the groups that this thread has committed, except the newest `pending`. The thread
/// can then read what they copied; other threads can after a barrier such as `__syncthreads()`.
template <unsigned pending = 0>
__device__ void async_copy_wait() {
#if KILN_HAS_ASYNC_COPY
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

}  // namespace kiln
