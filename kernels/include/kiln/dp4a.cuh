// Dot products of four 8-bit integers that are packed in a word.
#pragma once

#ifndef KILN_HAS_DP4A
#error "KILN_HAS_DP4A is not defined. Compile with Kiln, or define it as 0 or 1."
#endif

namespace kiln {
namespace detail {

// Written as instructions because the compiler turns the same in C++ back into `dp4a`, and then a
// new GPU could not test the fallback.
__device__ inline int byte_at(int word, unsigned bit) {
  asm("bfe.s32 %0, %0, %1, 8;" : "+r"(word) : "r"(bit));
  return word;
}

__device__ inline unsigned byte_at(unsigned word, unsigned bit) {
  asm("bfe.u32 %0, %0, %1, 8;" : "+r"(word) : "r"(bit));
  return word;
}

template <class Word>
__device__ Word dot_bytes(Word a, Word b, Word sum) {
#if KILN_HAS_DP4A
  return __dp4a(a, b, sum);
#else
  unsigned wrapping = sum;
#pragma unroll
  for (unsigned bit = 0; bit < 32; bit += 8) wrapping += byte_at(a, bit) * byte_at(b, bit);
  return static_cast<Word>(wrapping);
#endif
}

}  // namespace detail

/// `sum` plus the products of the four signed bytes of `a` with those of `b`. It wraps.
__device__ inline int dp4a(int a, int b, int sum) {
  return detail::dot_bytes(a, b, sum);
}

/// The same for unsigned bytes.
__device__ inline unsigned dp4a(unsigned a, unsigned b, unsigned sum) {
  return detail::dot_bytes(a, b, sum);
}

}  // namespace kiln
