// Atomic addition for every arithmetic type that a GPU kernel commonly sums.
#pragma once

#include <kiln/detail/traits.cuh>

#ifndef KILN_HAS_FP64_ATOMICS
#error "KILN_HAS_FP64_ATOMICS is not defined. Compile with Kiln, or define it as 0 or 1."
#endif
#ifndef KILN_HAS_FP16
#error "KILN_HAS_FP16 is not defined. Compile with Kiln, or define it as 0 or 1."
#endif

// Only named here, so that cuda_fp16.h costs nothing to those who do not use it.
struct __half;

namespace kiln {
namespace detail {

/// Replaces `*word` with `change(*word)` atomically, and returns what it held. It compares bits,
/// because a NaN never equals itself.
template <class Word, class Change>
__device__ Word atomic_update(Word* word, Change change) {
  // A wrong guess does the work of a first load, which would race with the others' writes.
  for (Word guess = 0;;) {
    const Word found = atomicCAS(word, guess, change(guess));
    if (found == guess) return found;
    guess = found;
  }
}

__device__ inline double atomic_add_double(double* address, double value) {
#if KILN_HAS_FP64_ATOMICS
  return atomicAdd(address, value);
#else
  const auto add = [=](unsigned long long bits) -> unsigned long long {
    // Unlike `+`, this is never fused with a multiplication that made `value`.
    return __double_as_longlong(__dadd_rn(__longlong_as_double(bits), value));
  };
  return __longlong_as_double(
      detail::atomic_update(reinterpret_cast<unsigned long long*>(address), add));
#endif
}

/// Takes and returns the bits of halves.
__device__ inline unsigned short atomic_add_half(void* address, unsigned short value) {
#if KILN_HAS_FP16 && __CUDA_ARCH__ >= 700  // The atomic came later than the arithmetic.
  unsigned short old;
  asm volatile("atom.add.noftz.f16 %0, [%1], %2;"
               : "=h"(old)
               : "l"(address), "h"(value)
               : "memory");
  return old;
#else
  const auto to_float = [](unsigned short half) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(half));
    return wide;
  };
  // These GPUs swap nothing smaller than the aligned word around the half.
  const unsigned offset = reinterpret_cast<size_t>(address) % sizeof(unsigned);
  const unsigned shift = 8 * offset;
  const auto add = [=](unsigned word) {
    // A float has over twice a half's digits, so rounding twice gives what rounding once would.
    unsigned short sum;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(sum) : "f"(to_float(word >> shift) + to_float(value)));
    return (word & ~(0xffffU << shift)) | unsigned{sum} << shift;
  };
  return detail::atomic_update(reinterpret_cast<unsigned*>(static_cast<char*>(address) - offset),
                               add) >>
         shift;
#endif
}

}  // namespace detail

/// Adds `value` to `*address`, in global or shared memory, and returns what was there before. Like
/// `atomicAdd`, it is atomic across the device and orders no other access.
///
/// Value is an integer of 32 or 64 bits, which wraps, or float, double or `__half`. For a half, the
/// whole aligned 4-byte word around it must be valid memory.
template <class Value>
__device__ Value atomic_add(Value* address, detail::Converted<Value> value) {
  if constexpr (detail::is_one_of<Value, int, unsigned, float>()) {
    return atomicAdd(address, value);
  } else if constexpr (detail::is_one_of<Value, double>()) {
    return detail::atomic_add_double(address, value);
  } else if constexpr (detail::is_one_of<Value, __half>()) {
    const unsigned short old =
        detail::atomic_add_half(address, detail::widen_bits<unsigned short>(value));
    memcpy(&value, &old, sizeof(old));
    return value;
  } else {
    using Word = unsigned long long;
    static_assert(detail::is_one_of<Value, long, unsigned long, long long, Word>(),
                  "kiln::atomic_add takes 32-bit and 64-bit integers, float, double and __half.");
    return static_cast<Value>(
        atomicAdd(reinterpret_cast<Word*>(address), static_cast<Word>(value)));
  }
}

}  // namespace kiln
