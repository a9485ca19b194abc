#pragma once

#include <functional>
#include <span>
#include <vector>

namespace kiln::client::tune {

/// A candidate that is measured again.
struct Finalist {
  std::size_t place = 0;  ///< In the space's order.
  double time = 0;        ///< In microseconds.
  std::vector<double> runs = {};
};

/// Those of `timed` that could be the fastest, or as fast and earlier. Both are in the space's
/// order.
std::vector<Finalist> choose_finalists(std::vector<Finalist> timed);

/// Runs the finalists in turn, so that a change of the GPU's clock hits them all, and sets each
/// one's time to its median. Gives the first that noise does not tell from the fastest.
const Finalist& hold_finals(std::span<Finalist> finalists,
                            const std::function<double(std::size_t place)>& run);

}  // namespace kiln::client::tune
