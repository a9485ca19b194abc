// <cstddef>, <cstdlib>, <cstdio>, <cstring> and <ctime>. NVRTC has the functions built in.
#ifndef __KILN_C_LIBRARY_H
#define __KILN_C_LIBRARY_H

// A C header may be included inside `extern "C"`.
extern "C++" {
namespace std {
using ::abs;
using ::clock;
using ::clock_t;
using ::free;
using ::labs;
using ::llabs;
using ::malloc;
using ::memcpy;
using ::memset;
using ::printf;
using ::ptrdiff_t;
using ::size_t;
typedef decltype(nullptr) nullptr_t;
using __kiln::max_align_t;
#if __cplusplus >= 201703L
enum class byte : unsigned char {};
template <class T>
__host__ __device__ constexpr T to_integer(byte b) noexcept {
  return T(b);
}
__host__ __device__ constexpr byte operator~(byte b) noexcept {
  return byte(~unsigned(b));
}
#define __KILN_BYTE_OPERATOR(op, Other)                                            \
  __host__ __device__ constexpr byte operator op(byte a, Other b) noexcept {       \
    return byte(unsigned(a) op unsigned(b));                                       \
  }                                                                                \
  __host__ __device__ constexpr byte& operator op##=(byte & a, Other b) noexcept { \
    return a = a op b;                                                             \
  }
__KILN_BYTE_OPERATOR(&, byte)
__KILN_BYTE_OPERATOR(|, byte)
__KILN_BYTE_OPERATOR(^, byte)
__KILN_BYTE_OPERATOR(<<, int)
__KILN_BYTE_OPERATOR(>>, int)
#endif
}  // namespace std
}  // extern "C++"

#endif
