#include "client/python/src/types.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace kiln::python {
namespace {

using enum Number::Kind;

constexpr auto numbers = std::to_array<Number>({
    {"bool", "bool", boolean, 8},
    {"char", "int8", signed_integer, 8},
    {"signed char", "int8", signed_integer, 8},
    {"unsigned char", "uint8", unsigned_integer, 8},
    {"short", "int16", signed_integer, 16},
    {"unsigned short", "uint16", unsigned_integer, 16},
    {"int", "int32", signed_integer, 32},
    {"unsigned int", "uint32", unsigned_integer, 32},
    {"long", "int64", signed_integer, 64},
    {"unsigned long", "uint64", unsigned_integer, 64},
    {"long long", "int64", signed_integer, 64},
    {"unsigned long long", "uint64", unsigned_integer, 64},
    {"__half", "float16", real, 16, 10},
    {"__nv_bfloat16", "bfloat16", real, 16, 7},
    {"c10::Half", "float16", real, 16, 10},
    {"c10::BFloat16", "bfloat16", real, 16, 7},
    {"float", "float32", real, 32, 23},
    {"double", "float64", real, 64, 52},
});

bool take_ending(std::string_view& text, std::string_view ending) {
  if (!text.ends_with(ending)) return false;
  text.remove_suffix(ending.size());
  return true;
}

}  // namespace

ParameterType ParameterType::of(std::string_view spelling) {
  if (spelling.empty()) return {};
  const bool is_pointer = take_ending(spelling, "*");
  const auto holds = [&](std::string_view part) {
    return spelling.find(part) != std::string_view::npos;
  };
  // To an array or a function, unless that is inside a template's arguments.
  if (holds("(*)") && (spelling.ends_with(']') || spelling.ends_with(')'))) return {Kind::pointer};
  if (!is_pointer && (holds(">::") || holds("decltype"))) return {};  // It could be anything.
  while (take_ending(spelling, " const") || take_ending(spelling, " volatile")) {
  }
  const auto* number = std::ranges::find(numbers, spelling, &Number::spelling);
  // A plain char* is how C spells "any bytes".
  if (number == numbers.end() || (is_pointer && spelling == "char")) number = nullptr;
  if (is_pointer) return {Kind::pointer, number};
  return {number != nullptr ? Kind::number : Kind::other, number};
}

bool round_to(const Number& type, double value, std::uint64_t& bits) {
  if (type.bits == 64) {
    bits = std::bit_cast<std::uint64_t>(value);
    return true;
  }
  const int fraction = type.fraction_bits;
  // The exponent of infinity.
  const int highest = (1 << (static_cast<int>(type.bits) - 1 - fraction)) - 1;
  const std::uint64_t infinity = static_cast<std::uint64_t>(highest) << fraction;
  const std::uint64_t sign = std::signbit(value) ? std::uint64_t{1} << (type.bits - 1) : 0;
  if (!std::isfinite(value)) {
    bits = sign | infinity | (std::isnan(value) ? std::uint64_t{1} << (fraction - 1) : 0);
    return true;
  }
  // The leading bit, and any carry from rounding, add themselves to the exponent.
  const int bias = highest / 2;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const double digits = std::nearbyint(std::ldexp(std::abs(value), fraction - exponent));
  const std::uint64_t magnitude = (static_cast<std::uint64_t>(exponent + bias - 1) << fraction) +
                                  static_cast<std::uint64_t>(digits);
  bits = sign | magnitude;
  return magnitude < infinity;
}

}  // namespace kiln::python
