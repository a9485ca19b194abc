#include "client/python/src/types.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <type_traits>

namespace kiln::python {
namespace {

using enum Number::Kind;

constexpr auto numbers = std::to_array<Number>({
    {"bool", "bool", boolean, 8},
    {"char", std::is_signed_v<char> ? "int8" : "uint8",
     std::is_signed_v<char> ? signed_integer : unsigned_integer, 8},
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

struct Element {
  std::string_view spelling;
  unsigned bytes;
  std::string_view format = {};
};

// A digit after one of these makes a vector of CUDA's.
constexpr auto vector_elements = std::to_array<Element>({
    {"char", 1},
    {"uchar", 1},
    {"short", 2},
    {"ushort", 2},
    {"int", 4},
    {"uint", 4},
    {"long", 8},
    {"ulong", 8},
    {"longlong", 8},
    {"ulonglong", 8},
    {"float", 4, "float32"},
    {"double", 8, "float64"},
    {"__half", 2, "float16"},
    {"__nv_bfloat16", 2, "bfloat16"},
});

// Each is aligned to its size.
constexpr auto packed_reals = std::to_array<Element>({
    {"__nv_fp8_e4m3", 1, "float8_e4m3fn"},
    {"__nv_fp8x2_e4m3", 2, "float8_e4m3fn"},
    {"__nv_fp8x4_e4m3", 4, "float8_e4m3fn"},
    {"__nv_fp8_e5m2", 1, "float8_e5m2"},
    {"__nv_fp8x2_e5m2", 2, "float8_e5m2"},
    {"__nv_fp8x4_e5m2", 4, "float8_e5m2"},
    {"__nv_fp8_e8m0", 1, "float8_e8m0fnu"},
    {"__nv_fp8x2_e8m0", 2, "float8_e8m0fnu"},
    {"__nv_fp8x4_e8m0", 4, "float8_e8m0fnu"},
    {"c10::Float8_e4m3fn", 1, "float8_e4m3fn"},
    {"c10::Float8_e4m3fnuz", 1, "float8_e4m3fnuz"},
    {"c10::Float8_e5m2", 1, "float8_e5m2"},
    {"c10::Float8_e5m2fnuz", 1, "float8_e5m2fnuz"},
    {"c10::Float8_e8m0fnu", 1, "float8_e8m0fnu"},
});

// The alignment and format of a struct of CUDA's or of its libraries. Any other takes anything.
Element struct_spelled(std::string_view spelling) {
  if (const auto* packed = std::ranges::find(packed_reals, spelling, &Element::spelling);
      packed != packed_reals.end())
    return *packed;

  // Only the standard library's is aligned as its parts are.
  const bool is_paired = spelling.starts_with("cuda::std::") || spelling.starts_with("thrust::") ||
                         spelling.starts_with("c10::");
  if (is_paired || spelling.starts_with("std::")) {
    if (spelling.ends_with("::complex<float>")) return {{}, is_paired ? 8U : 4U, "float32"};
    if (spelling.ends_with("::complex<double>")) return {{}, is_paired ? 16U : 8U, "float64"};
  }

  const unsigned most = take_ending(spelling, "_32a") ? 32 : 16;
  take_ending(spelling, "_16a");
  if (spelling.empty() || spelling.back() < '1' || spelling.back() > '4') return {{}, 1};
  const auto lanes = static_cast<unsigned>(spelling.back() - '0');
  spelling.remove_suffix(1);
  const auto* element = std::ranges::find(vector_elements, spelling, &Element::spelling);
  if (element == vector_elements.end()) return {{}, 1};
  return {{}, std::min(element->bytes * (lanes == 3 ? 1 : lanes), most), element->format};
}

const Number* number_spelled(std::string_view spelling) {
  const auto* number = std::ranges::find(numbers, spelling, &Number::spelling);
  return number != numbers.end() ? number : nullptr;
}

ParameterType pointer_to(std::string_view spelling) {
  ParameterType type{.kind = ParameterType::Kind::pointer};
  for (bool is_qualified = true; is_qualified;) {
    const bool is_const = take_ending(spelling, " const");
    type.points_to_const = type.points_to_const || is_const;
    is_qualified = is_const || take_ending(spelling, " volatile");
  }
  if (spelling == "char") return type;  // That is how C spells "any bytes".
  type.number = number_spelled(spelling);
  const Element element =
      type.number != nullptr ? Element{{}, type.number->bits / 8} : struct_spelled(spelling);
  type.alignment = element.bytes;
  type.format = element.format;
  return type;
}

}  // namespace

ParameterType ParameterType::of(std::string_view spelling) {
  if (spelling.empty()) return {};
  if (take_ending(spelling, "*")) return pointer_to(spelling);
  // To an array or a function, unless that is inside a template's arguments.
  if (const auto star = spelling.rfind(" (*)"); star != std::string_view::npos) {
    if (spelling.ends_with(']')) return pointer_to(spelling.substr(0, star));
    if (spelling.ends_with(')')) return {.kind = Kind::pointer};
  }
  if (spelling.find(">::") != std::string_view::npos ||
      spelling.find("decltype") != std::string_view::npos)
    return {};  // It could be anything.
  while (take_ending(spelling, " const") || take_ending(spelling, " volatile")) {
  }
  const Number* number = number_spelled(spelling);
  return {.kind = number != nullptr ? Kind::number : Kind::other, .number = number};
}

bool ParameterType::takes(std::string_view dtype) const {
  if (number != nullptr) return dtype == number->dtype;
  if (dtype == "complex32") dtype = "float16";
  if (dtype == "complex64") dtype = "float32";
  if (dtype == "complex128") dtype = "float64";
  // Integers and records are how a library holds a format that it lacks.
  const bool is_real = dtype.starts_with("float") || dtype.starts_with("bfloat");
  return format.empty() || !is_real || dtype == format;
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
