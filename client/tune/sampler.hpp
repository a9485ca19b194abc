#pragma once

#include <map>
#include <optional>
#include <span>

#include "client/tune/space.hpp"

namespace kiln::client::tune {

/// Chooses the order in which rows are tried, so that a search which its budget cuts short has
/// still seen the whole space thinly, and the surroundings of its best rows closely.
class Sampler {
 public:
  /// `rows` must outlive it.
  explicit Sampler(std::span<const Row> rows);

  /// The place of a row that has not been given. Nothing once there is none.
  std::optional<std::size_t> next();

  void note(std::size_t place, double time) { timed_.emplace(time, place); }

 private:
  [[nodiscard]] std::vector<std::size_t>::iterator nearest_to(const Row& row);

  std::span<const Row> rows_;
  std::vector<std::size_t> untried_;  // Shuffled. The last is next.
  std::multimap<double, std::size_t> timed_;
  std::size_t picks_ = 0;
};

}  // namespace kiln::client::tune
