#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::python {

/// A C++ arithmetic type, as far as Python's values go.
struct Number {
  enum class Kind : std::uint8_t { boolean, signed_integer, unsigned_integer, real };

  std::string_view spelling;
  std::string_view dtype;  ///< As NumPy names it.
  Kind kind;
  unsigned bits;
  int fraction_bits = 0;  ///< Of a real.
};

/// What a kernel's parameter takes.
struct ParameterType {
  enum class Kind : std::uint8_t { unknown, number, pointer, other };

  Kind kind = Kind::unknown;
  const Number* number = nullptr;  ///< Itself, or what it points to if that is a number.

  // Of a pointer.
  bool points_to_const = false;
  unsigned alignment = 1;        ///< 1 if it cannot be told.
  std::string_view format = {};  ///< The dtype of the reals in a struct of CUDA's, as in `float4`.

  /// Whether a pointer can take an array of `dtype`.
  [[nodiscard]] bool takes(std::string_view dtype) const;

  /// From KernelInfo::parameter_types.
  static ParameterType of(std::string_view spelling);
};

/// The bits of the nearest value of a real type. False if a finite `value` is beyond its range.
bool round_to(const Number& type, double value, std::uint64_t& bits);

}  // namespace kiln::python
