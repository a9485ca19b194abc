#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include <kiln/client.hpp>

namespace kiln {

namespace detail {

enum class Element : std::uint8_t { none, f32, f64, f16, bf16, u8, i32, i64 };

template <class T>
constexpr Element element_of() {
  if constexpr (std::is_same_v<T, float>) return Element::f32;
  if constexpr (std::is_same_v<T, double>) return Element::f64;
  if constexpr (std::is_same_v<T, __half>) return Element::f16;
  if constexpr (std::is_same_v<T, __nv_bfloat16>) return Element::bf16;
  if constexpr (std::is_same_v<T, std::uint8_t>) return Element::u8;
  if constexpr (std::is_same_v<T, std::int32_t>) return Element::i32;
  if constexpr (std::is_same_v<T, long> || std::is_same_v<T, long long>) return Element::i64;
  return Element::none;
}

template <class T, Element... Allowed>
constexpr Element one_of() {
  static_assert(((element_of<T>() == Allowed) || ...),
                "This call of kiln::Ops does not take that element type; see <kiln/ops.hpp>");
  return element_of<T>();
}

template <class T>
constexpr Element number() {
  return one_of<T, Element::f32, Element::f64, Element::i32, Element::i64>();
}

template <class T>
constexpr Element real() {
  return one_of<T, Element::f32, Element::f64, Element::f16, Element::bf16>();
}

template <class Count>
void* counter(Count* count) {
  static_assert(std::is_integral_v<Count> && sizeof(Count) == 8, "A count is a 64-bit integer");
  return count;
}

}  // namespace detail

/// How `Ops::select` compares an element with its bound. As in C++, a NaN passes only `not_equal`.
enum class Compare : std::uint8_t {
  less = 1,
  equal = 2,
  less_equal = 3,
  greater = 4,
  greater_equal = 6,
  not_equal = 13,
};

/// What the kernels are built for. Both are as in a Request.
struct OpsOptions {
  std::string target = {};
  std::vector<std::string> without = {};
};

/// The built-in kernels, each behind one call that picks its variant and launch shape.
///
/// Every pointer is to device memory, and needs only its element's alignment. A call queues its
/// work on `stream` and returns; the first of each kind and type loads its kernel. Where an output
/// has its input's shape, it may be that input, but must not overlap it otherwise.
///
/// An Ops works in the CUDA context that is current when it is made, whichever is current later.
/// Threads can share one. The work that it queued, and CUDA graphs that hold its calls, may outlive
/// it. A null stream is the default stream that the caller was compiled for.
class KILN_API Ops {
 public:
  /// `client` must outlive it.
  explicit Ops(const Client& client, OpsOptions options = {});
  explicit Ops(const Client&&, OpsOptions = {}) = delete;
  Ops(Ops&& other) noexcept;
  Ops& operator=(Ops&& other) noexcept;
  ~Ops();

  // For float, double, int32_t and int64_t. Integer sums wrap.

  /// One value at `out`. A NaN wins. With no elements: 0, and the type's highest and lowest value.
  template <class T, bool PerThread = detail::null_is_per_thread>
  void sum(const T* in, std::size_t n, T* out, CUstream_st* stream = nullptr) const {
    reduce(Reduction::sum, detail::number<T>(), in, n, out,
           detail::stream_meant<PerThread>(stream));
  }
  template <class T, bool PerThread = detail::null_is_per_thread>
  void min(const T* in, std::size_t n, T* out, CUstream_st* stream = nullptr) const {
    reduce(Reduction::min, detail::number<T>(), in, n, out,
           detail::stream_meant<PerThread>(stream));
  }
  template <class T, bool PerThread = detail::null_is_per_thread>
  void max(const T* in, std::size_t n, T* out, CUstream_st* stream = nullptr) const {
    reduce(Reduction::max, detail::number<T>(), in, n, out,
           detail::stream_meant<PerThread>(stream));
  }

  /// `out[i]` is the sum of the elements up to `i`, with it or without.
  template <class T, bool PerThread = detail::null_is_per_thread>
  void inclusive_sum(const T* in, std::size_t n, T* out, CUstream_st* stream = nullptr) const {
    scan(detail::number<T>(), in, n, out, true, detail::stream_meant<PerThread>(stream));
  }
  template <class T, bool PerThread = detail::null_is_per_thread>
  void exclusive_sum(const T* in, std::size_t n, T* out, CUstream_st* stream = nullptr) const {
    scan(detail::number<T>(), in, n, out, false, detail::stream_meant<PerThread>(stream));
  }

  /// Copies the elements whose flag is not 0 to the front of `out`, in order, and writes their
  /// number to `count`. A flag is a bool or another one-byte type.
  template <class T, class Flag, class Count, bool PerThread = detail::null_is_per_thread>
  void select(const T* in, std::size_t n, const Flag* flags, T* out, Count* count,
              CUstream_st* stream = nullptr) const {
    static_assert(sizeof(Flag) == 1 && std::is_integral_v<Flag>, "A flag is one byte");
    select_flagged(detail::number<T>(), in, n, flags, out, detail::counter(count),
                   detail::stream_meant<PerThread>(stream));
  }

  /// The same for the elements that pass a comparison, such as `x > bound`.
  template <class T, class Bound, class Count, bool PerThread = detail::null_is_per_thread>
  void select(const T* in, std::size_t n, Compare test, Bound bound, T* out, Count* count,
              CUstream_st* stream = nullptr) const {
    static_assert(
        std::is_floating_point_v<T> || (std::is_integral_v<Bound> && sizeof(Bound) <= sizeof(T)),
        "The bound would be cut to fit the elements. Give it in their type");
    const auto converted = static_cast<T>(bound);
    select_compared(detail::number<T>(), in, n, test, &converted, out, detail::counter(count),
                    detail::stream_meant<PerThread>(stream));
  }

  /// Sets `counts[v]` to the number of elements that equal `v`, for each `v` below `bins`. Other
  /// values are not counted. For uint8_t, int32_t and int64_t.
  template <class T, class Count, bool PerThread = detail::null_is_per_thread>
  void histogram(const T* in, std::size_t n, Count* counts, std::size_t bins,
                 CUstream_st* stream = nullptr) const {
    using detail::Element;
    count_values(detail::one_of<T, Element::u8, Element::i32, Element::i64>(), in, n,
                 detail::counter(counts), bins, detail::stream_meant<PerThread>(stream));
  }

  // For each row of a dense, row-major matrix of float, double, __half or __nv_bfloat16. The last
  // two are summed as float.

  template <class T, bool PerThread = detail::null_is_per_thread>
  void softmax(const T* in, std::size_t rows, std::size_t columns, T* out,
               CUstream_st* stream = nullptr) const {
    softmax_rows(detail::real<T>(), in, rows, columns, out,
                 detail::stream_meant<PerThread>(stream));
  }

  /// `x / sqrt(mean(x * x) + epsilon) * weights[column]`. `weights` may be null.
  template <class T, bool PerThread = detail::null_is_per_thread>
  void rms_norm(const T* in, std::size_t rows, std::size_t columns,
                std::common_type_t<const T*> weights, double epsilon, T* out,
                CUstream_st* stream = nullptr) const {
    rms_norm_rows(detail::real<T>(), in, rows, columns, weights, epsilon, out,
                  detail::stream_meant<PerThread>(stream));
  }

  /// A vector of float or double over its Euclidean norm, or over `epsilon` if that is larger.
  template <class T, bool PerThread = detail::null_is_per_thread>
  void normalize(const T* in, std::size_t n, double epsilon, T* out,
                 CUstream_st* stream = nullptr) const {
    using detail::Element;
    normalize_vector(detail::one_of<T, Element::f32, Element::f64>(), in, n, epsilon, out,
                     detail::stream_meant<PerThread>(stream));
  }

 private:
  using Element = detail::Element;
  enum class Reduction : std::uint8_t { sum, min, max };

  void reduce(Reduction op, Element type, const void* in, std::size_t n, void* out,
              CUstream_st* stream) const;
  void scan(Element type, const void* in, std::size_t n, void* out, bool inclusive,
            CUstream_st* stream) const;
  void select_flagged(Element type, const void* in, std::size_t n, const void* flags, void* out,
                      void* count, CUstream_st* stream) const;
  void select_compared(Element type, const void* in, std::size_t n, Compare test, const void* bound,
                       void* out, void* count, CUstream_st* stream) const;
  void count_values(Element type, const void* in, std::size_t n, void* counts, std::size_t bins,
                    CUstream_st* stream) const;
  void softmax_rows(Element type, const void* in, std::size_t rows, std::size_t columns, void* out,
                    CUstream_st* stream) const;
  void rms_norm_rows(Element type, const void* in, std::size_t rows, std::size_t columns,
                     const void* weights, double epsilon, void* out, CUstream_st* stream) const;
  void normalize_vector(Element type, const void* in, std::size_t n, double epsilon, void* out,
                        CUstream_st* stream) const;

  class State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln
