// Calls of kiln::Ops as plain values, and their answers as the host works them out.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <kiln/ops.hpp>

namespace kiln::test {

/// Holds every value of every element type exactly, and has 11 bits more than a double.
using Exact = long double;
using Values = std::vector<Exact>;
using Bytes = std::vector<unsigned char>;

/// An element type.
struct Type {
  const char* name = "";  ///< As in kiln.yaml.
  std::size_t size = 0;
  int fraction_bits = 0;  ///< 0 for an integer.

  [[nodiscard]] bool is_integer() const { return fraction_bits == 0; }
  [[nodiscard]] Exact highest() const;
  [[nodiscard]] Exact lowest() const;

  /// Each value must be one that the type holds.
  [[nodiscard]] Bytes encode(const Values& values) const;
  [[nodiscard]] Values decode(const Bytes& bytes) const;

  /// Integers of the whole range, so that sums wrap; else multiples of the type's precision, up to
  /// 8 either way.
  [[nodiscard]] Values random(std::size_t n, unsigned seed = 0) const;
};

inline constexpr Type f32{"float", 4, 23};
inline constexpr Type f64{"double", 8, 52};
inline constexpr Type f16{"half", 2, 10};
inline constexpr Type bf16{"bfloat16", 2, 7};
inline constexpr Type u8{"uint8", 1};
inline constexpr Type i32{"int32", 4};
inline constexpr Type i64{"int64", 8};

inline constexpr std::array number_types = {&f32, &f64, &i32, &i64};
inline constexpr std::array row_types = {&f32, &f64, &f16, &bf16};

/// Random whole numbers from `low` to `high`. Sums of small ones must be exact in every type.
Values whole_numbers(std::size_t n, std::int64_t low, std::int64_t high, unsigned seed = 0);

enum class Call : std::uint8_t {
  sum,
  min,
  max,
  inclusive_sum,
  exclusive_sum,
  select_flagged,
  select_compared,
  histogram,
  softmax,
  rms_norm,
  normalize,
};

struct Problem {
  Call call;
  const Type* type;
  Values in;
  std::size_t width = 0;  ///< Columns, or bins.
  Values extra = {};      ///< Flags, or weights.
  Compare test = Compare::greater;
  Exact bound = 0;

  static constexpr double epsilon = 1e-3;  ///< Of rms_norm; large enough to matter.

  [[nodiscard]] bool selects() const {
    return call == Call::select_flagged || call == Call::select_compared;
  }
  [[nodiscard]] std::size_t rows() const { return width == 0 ? 3 : in.size() / width; }
  [[nodiscard]] std::string describe() const;
};

/// What a call must write, and the rounding error that each value may have.
struct Answer {
  Values values = {};
  Values slack = {};  ///< Empty if it must be exact.

  /// The first difference, in words; empty if there is none. NaN equals NaN.
  [[nodiscard]] std::string difference(const Values& got) const;
};

Answer answer_to(const Problem& problem);

}  // namespace kiln::test
