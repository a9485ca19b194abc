#include "tests/gpu/ops_reference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <span>
#include <sstream>

namespace kiln::test {
namespace {

static_assert(std::numeric_limits<Exact>::digits >= 64);
constexpr Exact infinity = std::numeric_limits<Exact>::infinity();

std::uint64_t half_bits(double value) {
  const std::uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  const int exponent = std::max(std::ilogb(value), -14);
  // A normal number's leading 1 carries into its exponent.
  return sign | static_cast<std::uint64_t>(std::ldexp(std::abs(value), 10 - exponent) +
                                           (exponent + 14) * 1024);
}

Exact half_value(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10U & 31U);
  const auto fraction = static_cast<double>(bits & 0x3ffU);
  if (exponent == 31 && fraction != 0) return NAN;
  const Exact size = exponent == 31 ? infinity
                                    : std::ldexp(fraction + (exponent == 0 ? 0 : 1024),
                                                 std::max(exponent, 1) - 25);
  return (bits & 0x8000U) == 0 ? size : -size;
}

std::uint64_t bits_of(const Type* type, Exact value) {
  if (type->is_integer()) return static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  if (type == &f64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  if (type == &f16) return half_bits(static_cast<double>(value));
  return std::bit_cast<std::uint32_t>(static_cast<float>(value)) >> (type == &bf16 ? 16U : 0U);
}

Exact value_of(const Type* type, std::uint64_t bits) {
  if (type == &u8) return static_cast<std::uint8_t>(bits);
  if (type == &i32) return static_cast<std::int32_t>(bits);
  if (type == &i64) return static_cast<std::int64_t>(bits);
  if (type == &f64) return std::bit_cast<double>(bits);
  if (type == &f16) return half_value(bits);
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits << (type == &bf16 ? 16U : 0U)));
}

// The relative error of one operation, in the type that a kernel computes in.
Exact step_error(const Type* type) {
  return type == &f64 ? 0x1p-53L : 0x1p-24L;
}

// The sums of the first 0, 1, ... n elements.
Answer running_sums(const Problem& problem) {
  const Type* const type = problem.type;
  Answer sums{.values = {0}, .slack = {0}};
  bool is_exact = true;
  Exact magnitude = 0;
  for (const Exact x : problem.in) {
    const Exact before = sums.values.back();
    sums.values.push_back(
        type->is_integer() ? value_of(type, bits_of(type, before) + bits_of(type, x)) : before + x);
    is_exact = is_exact && (!std::isfinite(x) || x == static_cast<std::int64_t>(x));
    if (std::isfinite(x)) magnitude += std::abs(x);
    sums.slack.push_back(is_exact ? 0 : 16 * step_error(type) * magnitude);
  }
  return sums;
}

Answer part_of(const Answer& whole, std::size_t first, std::size_t count) {
  const auto cut = [&](std::span<const Exact> all) {
    const auto part = all.subspan(first, count);
    return Values(part.begin(), part.end());
  };
  return {cut(whole.values), cut(whole.slack)};
}

Answer extreme(const Problem& problem) {
  const bool is_min = problem.call == Call::min;
  Exact best = is_min ? problem.type->highest() : problem.type->lowest();
  for (const Exact x : problem.in) {
    if (std::isnan(x) || (is_min ? x < best : x > best)) best = x;
  }
  return {{best}};
}

bool passes(Exact x, Compare test, Exact bound) {
  switch (test) {
    case Compare::less: return x < bound;
    case Compare::equal: return x == bound;
    case Compare::less_equal: return x <= bound;
    case Compare::greater: return x > bound;
    case Compare::greater_equal: return x >= bound;
    case Compare::not_equal: break;
  }
  return x != bound;
}

Answer selection(const Problem& problem) {
  Answer kept;
  for (std::size_t i = 0; i < problem.in.size(); ++i) {
    if (problem.call == Call::select_flagged ? problem.extra[i] != 0
                                             : passes(problem.in[i], problem.test, problem.bound)) {
      kept.values.push_back(problem.in[i]);
    }
  }
  return kept;
}

Answer counts(const Problem& problem) {
  Values bins(problem.width);
  for (const Exact x : problem.in) {
    if (x >= 0 && x < bins.size()) ++bins[static_cast<std::size_t>(x)];
  }
  return {bins};
}

void map_row(const Problem& problem, std::span<Exact> row) {
  Exact sum = 0;
  if (problem.call == Call::softmax) {
    const Exact max = std::ranges::max(row);
    for (Exact& x : row) sum += x = std::exp(x - max);
    for (Exact& x : row) x /= sum;
    return;
  }
  for (const Exact x : row) sum += x * x;
  const Exact divisor = problem.call == Call::rms_norm
                            ? std::sqrt(sum / row.size() + Problem::epsilon)
                            : std::max(std::sqrt(sum), 1e-12L);
  for (std::size_t i = 0; i < row.size(); ++i)
    row[i] = row[i] / divisor * (problem.extra.empty() ? 1 : problem.extra[i]);
}

Answer mapped_rows(const Problem& problem) {
  Answer answer{problem.in};
  const std::size_t width = problem.call == Call::normalize ? problem.in.size() : problem.width;
  for (std::size_t first = 0; first < problem.in.size(); first += width)
    map_row(problem, std::span(answer.values).subspan(first, width));

  // The arithmetic's error, then one rounding to the nearest element, which may be subnormal.
  const Exact relative = (problem.call == Call::softmax ? 128 : 32) * step_error(problem.type) +
                         std::ldexp(0.5L, -problem.type->fraction_bits);
  Exact absolute = 0;
  if (problem.type->size == 2) absolute = problem.type == &f16 ? 0x1p-25L : 0x1p-134L;
  for (const Exact x : answer.values) answer.slack.push_back(std::abs(x) * relative + absolute);
  return answer;
}

}  // namespace

Exact Type::highest() const {
  if (this == &u8) return 255;
  return is_integer() ? std::ldexp(1.0L, static_cast<int>(8 * size - 1)) - 1 : infinity;
}

Exact Type::lowest() const {
  return this == &u8 ? 0 : -highest() - 1;
}

Bytes Type::encode(const Values& values) const {
  Bytes bytes(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t bits = bits_of(this, values[i]);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

Values Type::decode(const Bytes& bytes) const {
  Values values(bytes.size() / size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * size], size);
    values[i] = value_of(this, bits);
  }
  return values;
}

Values Type::random(std::size_t n, unsigned seed) const {
  if (is_integer()) {
    return whole_numbers(n, static_cast<std::int64_t>(lowest()),
                         static_cast<std::int64_t>(highest()), seed);
  }
  const std::int64_t steps = std::int64_t{2} << fraction_bits;
  Values values = whole_numbers(n, -steps, steps, seed);
  for (Exact& x : values) x = 8 * x / steps;
  return values;
}

Values whole_numbers(std::size_t n, std::int64_t low, std::int64_t high, unsigned seed) {
  std::mt19937_64 random(n * 1000 + seed);
  std::uniform_int_distribution<std::int64_t> uniform(low, high);
  Values values(n);
  for (Exact& x : values) x = uniform(random);
  return values;
}

std::string Problem::describe() const {
  constexpr auto names =
      std::to_array({"sum", "min", "max", "inclusive_sum", "exclusive_sum", "select by flags",
                     "select by comparison", "histogram", "softmax", "rms_norm", "normalize"});
  std::ostringstream text;
  text << names.at(static_cast<std::size_t>(call)) << " of " << in.size() << ' ' << type->name;
  if (width > 0) text << " in " << width << (call == Call::histogram ? " bins" : " columns");
  if (call == Call::select_compared)
    text << ", Compare " << static_cast<int>(test) << " with " << bound;
  return text.str();
}

std::string Answer::difference(const Values& got) const {
  std::ostringstream text;
  text.precision(20);
  if (got.size() != values.size()) {
    text << "there are " << got.size() << " results, not " << values.size();
    return text.str();
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == values[i] || (std::isnan(got[i]) && std::isnan(values[i]))) continue;
    if (!slack.empty() && std::isfinite(values[i]) && std::abs(got[i] - values[i]) <= slack[i])
      continue;
    text << "result " << i << " is " << got[i] << ", not " << values[i];
    break;
  }
  return text.str();
}

Answer answer_to(const Problem& problem) {
  const std::size_t n = problem.in.size();
  switch (problem.call) {
    case Call::sum: return part_of(running_sums(problem), n, 1);
    case Call::inclusive_sum: return part_of(running_sums(problem), 1, n);
    case Call::exclusive_sum: return part_of(running_sums(problem), 0, n);
    case Call::min:
    case Call::max: return extreme(problem);
    case Call::select_flagged:
    case Call::select_compared: return selection(problem);
    case Call::histogram: return counts(problem);
    default: return mapped_rows(problem);
  }
}

}  // namespace kiln::test
