#include "proto/values/expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>
#include <utility>

#include <kiln/error.hpp>

#include "base/text.hpp"

namespace kiln::proto {

enum class Expression::Kind : std::uint8_t {
  number,
  text,
  name,
  choice,
  either,
  both,
  equal,
  unequal,
  less,
  at_most,
  greater,
  at_least,
  sum,
  difference,
  product,
  quotient,
  remainder,
  ceil_div,
  min,
  max,
};

Operand Operand::of(std::string_view spelling) {
  std::int64_t number = 0;
  std::from_chars(spelling.data(), spelling.data() + spelling.size(), number);
  return concat(number) == spelling ? Operand{.number = number} : Operand{.text = spelling};
}

class Expression::Parser {
 public:
  Parser(std::string_view text, std::span<const std::string> names)
      : text_(text), rest_(text), names_(names) {
    if (text.size() > max_bytes) {
      throw Error(ErrorCode::limit_exceeded,
                  concat("An expression has more than ", max_bytes, " bytes. Split it."));
    }
    advance();
  }

  std::vector<Expression> list(std::size_t most) {
    std::vector<Expression> found;
    do {
      built_.text_ = printable(text_);
      choice();
      found.push_back(std::exchange(built_, {}));
    } while (found.size() < most && take(","));
    if (!token_.empty()) refuse(concat("'", token_, "' is not expected there."));
    return found;
  }

 private:
  static constexpr std::size_t max_bytes = 1024;
  static constexpr int comparison = 2;
  static constexpr int tightest = 4;

  struct Operator {
    std::string_view spelling;
    int level;
    Kind kind;
  };

  static constexpr std::array<Operator, 16> operators = {{
      {"||", 0, Kind::either},
      {"or", 0, Kind::either},
      {"&&", 1, Kind::both},
      {"and", 1, Kind::both},
      {"==", comparison, Kind::equal},
      {"!=", comparison, Kind::unequal},
      {"<", comparison, Kind::less},
      {"<=", comparison, Kind::at_most},
      {">", comparison, Kind::greater},
      {">=", comparison, Kind::at_least},
      {"+", 3, Kind::sum},
      {"-", 3, Kind::difference},
      {"*", tightest, Kind::product},
      {"/", tightest, Kind::quotient},
      {"//", tightest, Kind::quotient},
      {"%", tightest, Kind::remainder},
  }};

  [[noreturn]] void refuse(std::string_view why) const {
    throw Error(ErrorCode::invalid_argument, printable(concat("In `", text_, "`: ", why)));
  }

  void advance() {
    const auto in_word = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c >= 0x80;
    };
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    auto size = static_cast<std::size_t>(std::ranges::find_if_not(rest_, in_word) - rest_.begin());
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      size = rest_.find(rest_.front(), 1) + 1;
      if (size == 0) refuse("a quote is not closed.");
    } else if (size == 0) {
      size = std::ranges::count(operators, rest_.substr(0, 2), &Operator::spelling) > 0 ? 2 : 1;
    }
    token_ = rest_.substr(0, size);
    rest_.remove_prefix(token_.size());
  }

  bool take(std::string_view token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(concat("a '", token, "' is missing."));
  }

  std::size_t add(Node node) {
    built_.nodes_.push_back(std::move(node));
    return built_.nodes_.size() - 1;
  }

  std::size_t choice() {
    constexpr int max_depth = 32;
    if (++depth_ > max_depth) refuse("it is nested too deeply.");
    std::size_t place = binary(0);
    if (take("?")) {
      const std::size_t yes = choice();
      expect(":");
      place = add({.kind = Kind::choice, .operands = {place, yes, choice()}});
    }
    --depth_;
    return place;
  }

  // C and Python read `a < b < c` and `not a == b` differently, so both are refused.
  std::size_t binary(int level) {
    if (level > tightest) return unary();
    const bool starts_with_not = token_ == "not";
    std::size_t left = binary(level + 1);
    for (int count = 0;; ++count) {
      const auto* found = std::ranges::find(operators, token_, &Operator::spelling);
      if (found == operators.end() || found->level != level) return left;
      if (level == comparison && count > 0) refuse("comparisons do not chain. Join them with &&.");
      if (level >= comparison && starts_with_not) refuse("put what follows `not` in parentheses.");
      advance();
      left = add({.kind = found->kind, .operands = {left, binary(level + 1)}});
    }
  }

  std::size_t unary() {
    const bool is_minus = take("-");
    if (!is_minus && !take("!") && !take("not")) return primary();
    const std::size_t zero = add({.kind = Kind::number});
    const std::size_t operand = add({.kind = Kind::sum, .operands = {zero, unary()}});
    return add({.kind = is_minus ? Kind::difference : Kind::equal, .operands = {zero, operand}});
  }

  std::size_t primary() {
    const std::string_view word = token_;
    if (word.empty()) refuse("it ends too early.");
    advance();
    if (word == "(") {
      const std::size_t inner = choice();
      expect(")");
      return inner;
    }
    if (word.front() == '"' || word.front() == '\'')
      return add({.kind = Kind::text, .text = std::string(word.substr(1, word.size() - 2))});
    if (const Operand literal = Operand::of(word); !literal.text)
      return add({.kind = Kind::number, .number = literal.number});
    if (!is_identifier(word)) refuse(concat("'", word, "' is no name and no whole number."));
    return take("(") ? call(word) : name(word);
  }

  std::size_t call(std::string_view function) {
    if (!matches_any(function, "min max ceil_div"))
      refuse(concat("there is no function ", function, ". There are min, max and ceil_div."));
    const std::size_t first = choice();
    expect(",");
    const std::size_t second = choice();
    expect(")");
    const Kind extreme = function == "min" ? Kind::min : Kind::max;
    return add(
        {.kind = function == "ceil_div" ? Kind::ceil_div : extreme, .operands = {first, second}});
  }

  std::size_t name(std::string_view word) {
    const auto found = std::ranges::find(names_, word);
    if (found == names_.end())
      refuse(concat(word, " is not a parameter of the space.", did_you_mean(word, names_)));
    const auto place = found - names_.begin();
    built_.reach_ = std::max(built_.reach_, static_cast<std::size_t>(place) + 1);
    return add({.kind = Kind::name, .number = place});
  }

  std::string_view text_;
  std::string_view rest_;
  std::string_view token_;  // Empty at the end.
  std::span<const std::string> names_;
  Expression built_;
  int depth_ = 0;
};

std::vector<Expression> Expression::parse(std::string_view text, std::span<const std::string> names,
                                          std::size_t most) {
  return Parser(text, names).list(most);
}

std::optional<std::int64_t> Expression::evaluate(std::span<const Operand> values) const {
  return number_of(nodes_.size() - 1, values);
}

std::optional<std::int64_t> Expression::number_of(std::size_t place,
                                                  std::span<const Operand> values) const {
  const std::optional<Operand> value = value_of(place, values);
  if (value && value->text) {
    throw Error(ErrorCode::invalid_argument,
                concat("In `", text_, "`: '", printable(*value->text), "' is not a whole number."));
  }
  return value ? std::optional(value->number) : std::nullopt;
}

std::optional<Operand> Expression::value_of(std::size_t place,
                                            std::span<const Operand> values) const {
  const Node& node = nodes_[place];
  if (node.kind == Kind::number) return Operand{.number = node.number};
  if (node.kind == Kind::text) return Operand::of(node.text);
  if (node.kind == Kind::name) return values[static_cast<std::size_t>(node.number)];
  if (node.kind == Kind::equal || node.kind == Kind::unequal) {
    const auto a = value_of(node.operands[0], values);
    const auto b = value_of(node.operands[1], values);
    if (!a || !b) return std::nullopt;
    return Operand{.number = (*a == *b) == (node.kind == Kind::equal) ? 1 : 0};
  }

  const auto a = number_of(node.operands[0], values);
  if (!a) return std::nullopt;
  if (node.kind == Kind::choice) return value_of(node.operands[*a != 0 ? 1 : 2], values);
  if (node.kind == Kind::either && *a != 0) return Operand{.number = 1};
  if (node.kind == Kind::both && *a == 0) return Operand{.number = 0};
  const auto b = number_of(node.operands[1], values);
  const auto result = b ? apply(node.kind, *a, *b) : std::nullopt;
  return result ? std::optional(Operand{.number = *result}) : std::nullopt;
}

std::optional<std::int64_t> Expression::apply(Kind kind, std::int64_t a, std::int64_t b) const {
  std::int64_t result = 0;
  bool overflows = false;
  switch (kind) {
    case Kind::either:
    case Kind::both: return b != 0;
    case Kind::less: return a < b;
    case Kind::at_most: return a <= b;
    case Kind::greater: return a > b;
    case Kind::at_least: return a >= b;
    case Kind::min: return std::min(a, b);
    case Kind::max: return std::max(a, b);
    case Kind::sum: overflows = __builtin_add_overflow(a, b, &result); break;
    case Kind::difference: overflows = __builtin_sub_overflow(a, b, &result); break;
    case Kind::product: overflows = __builtin_mul_overflow(a, b, &result); break;
    default:
      if (b == 0) return std::nullopt;
      overflows = a == std::numeric_limits<std::int64_t>::min() && b == -1;
      if (overflows) break;
      result = kind == Kind::remainder ? a % b : a / b;
      if (kind == Kind::ceil_div && a % b != 0 && (a < 0) == (b < 0)) ++result;
  }
  if (overflows)
    throw Error(ErrorCode::invalid_argument, concat("In `", text_, "`: 64 bits overflow."));
  return result;
}

}  // namespace kiln::proto
