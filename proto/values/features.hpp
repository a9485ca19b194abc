#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/values/target.hpp"

namespace kiln::proto {

/// Something that a GPU either does in hardware or does not.
struct Feature {
  std::string_view name;
  std::string_view title;  ///< For messages: "thread-block clusters".
  int from;                ///< The first compute capability that has it.
  /// If not 0, only `a` and `f` targets have it, up to this capability.
  int suffixed_until = 0;
  std::string_view needs = {};  ///< The features that it builds on, separated by spaces.

  [[nodiscard]] bool is_on(const Target& target) const;
  [[nodiscard]] std::string macro() const;

  /// "sm_90 or newer", "sm_90a only".
  [[nodiscard]] std::string targets() const;
};

/// Every feature, each after those that it needs.
std::span<const Feature> all_features();

/// Throws Error, with the near names, if there is no such feature.
const Feature& feature_named(std::string_view name);

/// The features that one compile may use.
class FeatureSet {
 public:
  /// What `target` has, less the features in `without` and whatever needs them.
  static FeatureSet of(const Target& target, std::span<const std::string> without = {});

  [[nodiscard]] bool has(const Feature& feature) const;
  [[nodiscard]] std::vector<std::string> names() const;

  /// The names of those that `target` has and this set lacks.
  [[nodiscard]] std::vector<std::string> turned_off(const Target& target) const;

 private:
  std::uint64_t bits_ = 0;
};

}  // namespace kiln::proto
