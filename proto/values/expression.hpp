#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::proto {

/// A whole number, or else text.
struct Operand {
  std::int64_t number = 0;
  std::optional<std::string_view> text = {};

  /// A number if `spelling` is how one prints, and else that text, which must outlive it.
  static Operand of(std::string_view spelling);

  bool operator==(const Operand&) const = default;
};

/// An expression over a tuning space's names: C's operators on 64-bit integers, `min`, `max`,
/// `ceil_div`, and quoted text for `==` and `!=`. docs/reference/tuning.md describes it.
class Expression {
 public:
  /// Up to `most` expressions, with commas between. Throws Error for any other text.
  static std::vector<Expression> parse(std::string_view text, std::span<const std::string> names,
                                       std::size_t most = 1);

  /// `values` has one for each name. Nothing if it divides by zero. Throws Error if it overflows,
  /// or uses text as a number.
  [[nodiscard]] std::optional<std::int64_t> evaluate(std::span<const Operand> values) const;

  /// How many of the values, from the first, it needs.
  [[nodiscard]] std::size_t reach() const { return reach_; }

 private:
  class Parser;
  enum class Kind : std::uint8_t;

  // Its operands are the nodes that it has the places of, which come before it.
  struct Node {
    Kind kind;
    std::int64_t number = 0;  // A literal, or a name's place.
    std::string text = {};
    std::vector<std::size_t> operands = {};
  };

  [[nodiscard]] std::optional<Operand> value_of(std::size_t place,
                                                std::span<const Operand> values) const;
  [[nodiscard]] std::optional<std::int64_t> number_of(std::size_t place,
                                                      std::span<const Operand> values) const;
  [[nodiscard]] std::optional<std::int64_t> apply(Kind kind, std::int64_t a, std::int64_t b) const;

  std::string text_;
  std::vector<Node> nodes_;
  std::size_t reach_ = 0;
};

}  // namespace kiln::proto
