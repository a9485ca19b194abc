#include "client/tune/sampler.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

namespace kiln::client::tune {

Sampler::Sampler(std::span<const Row> rows) : rows_(rows), untried_(rows.size()) {
  std::iota(untried_.begin(), untried_.end(), 0);
  // A search that is run again finds the same candidates, which are then compiled already.
  std::ranges::shuffle(untried_, std::mt19937_64());  // NOLINT(bugprone-random-generator-seed)
}

// At first all are random. Then of every four, one is random, two lie beside the best row, and one
// beside a runner-up.
std::optional<std::size_t> Sampler::next() {
  constexpr std::size_t first_look = 16;
  constexpr std::size_t runners_up = 4;
  if (untried_.empty()) return std::nullopt;
  auto chosen = std::prev(untried_.end());
  if (timed_.size() >= first_look && ++picks_ % 4 != 0) {
    const std::size_t rank = picks_ % 2 == 1 ? 0 : 1 + (picks_ / 4 % runners_up);
    chosen = nearest_to(rows_[std::next(timed_.begin(), static_cast<int>(rank))->second]);
  }
  const std::size_t place = *chosen;
  untried_.erase(chosen);
  return place;
}

// Values are mostly listed in order, so of two changes to a parameter the shorter is the nearer.
std::vector<std::size_t>::iterator Sampler::nearest_to(const Row& row) {
  constexpr int for_a_change = 2;
  auto nearest = untried_.begin();
  int least = std::numeric_limits<int>::max();
  for (auto each = untried_.begin(); each != untried_.end(); ++each) {
    int distance = 0;
    for (std::size_t axis = 0; axis < row.size() && distance < least; ++axis) {
      const int steps = std::abs(rows_[*each][axis] - row[axis]);
      if (steps > 0) distance += for_a_change + steps;
    }
    if (distance >= least) continue;
    least = distance;
    nearest = each;
  }
  return nearest;
}

}  // namespace kiln::client::tune
