// What the library needs to know of its element types.
#pragma once

// The toolkit's headers for these take longer to compile than any kernel here, so the library has
// just their bits. They are laid out as `__half` and `__nv_bfloat16` are.
struct half {
  half() = default;
  __device__ explicit half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }

  unsigned short bits;
};

struct bfloat16 {
  bfloat16() = default;
  __device__ explicit bfloat16(float x) {
#if KILN_HAS_BF16
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
    const unsigned wide = __float_as_uint(x);
    bits = x != x ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;  // Ties go to even.
#endif
  }
  __device__ explicit operator float() const { return __uint_as_float(unsigned{bits} << 16); }

  unsigned short bits;
};

// Two-byte numbers go two at a time where the GPU can. The first of a pair is its low half.
template <class T>
struct Pair {
  enum : bool { is_native = false };
};

#if KILN_HAS_BF16
template <>
struct Pair<half> {
  enum : bool { is_native = true };
  static __device__ unsigned of(float first, float second) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
  }
  static __device__ unsigned max(unsigned a, unsigned b) {
    asm("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
  }
};

template <>
struct Pair<bfloat16> {
  enum : bool { is_native = true };
  static __device__ unsigned of(float first, float second) {
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
  }
  static __device__ unsigned max(unsigned a, unsigned b) {
    asm("max.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
  }
};
#endif

using uint8 = unsigned char;
using int32 = int;
using int64 = long long;

// `Sum` is what a thread adds in: signed overflow is undefined, so integers wrap as unsigned ones.
// `Total` is what a scan carries from tile to tile.
template <class T>
struct Number {
  using Sum = float;
  using Total = double;
  static __device__ float highest() { return __uint_as_float(0x7f800000); }
  static __device__ float lowest() { return -highest(); }
};

template <>
struct Number<double> : Number<float> {
  using Sum = double;
};

template <>
struct Number<int32> {
  using Sum = unsigned;
  using Total = unsigned long long;
  static __device__ int32 highest() { return 0x7fffffff; }
  static __device__ int32 lowest() { return -highest() - 1; }
};

template <>
struct Number<int64> {
  using Sum = unsigned long long;
  using Total = unsigned long long;
  static __device__ int64 highest() { return 0x7fffffffffffffff; }
  static __device__ int64 lowest() { return -highest() - 1; }
};
