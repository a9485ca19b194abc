#include "client/tune/finals.hpp"

#include <algorithm>
#include <cmath>

namespace kiln::client::tune {
namespace {

// Two times this close are never told apart, however steady they are.
constexpr double least_noise = 0.005;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The standard error of the median, from the median deviation so that outliers do not count.
double error_of(const Finalist& finalist) {
  constexpr double for_a_normal_distribution = 1.858;
  std::vector<double> deviations = finalist.runs;
  for (double& each : deviations) each = std::abs(each - finalist.time);
  return for_a_normal_distribution * median_of(deviations) /
         std::sqrt(static_cast<double>(deviations.size()));
}

// By how much `slower` may trail before that is more than noise.
double noise_between(const Finalist& slower, const Finalist& fastest) {
  return std::max(least_noise * fastest.time, 2 * std::hypot(error_of(slower), error_of(fastest)));
}

}  // namespace

std::vector<Finalist> choose_finalists(std::vector<Finalist> timed) {
  constexpr std::size_t fastest = 10;
  constexpr std::size_t earliest = 3;
  std::vector<Finalist> ranked = timed;
  std::ranges::stable_sort(ranked, {}, &Finalist::time);
  const double best = ranked.front().time;
  ranked.resize(std::min(fastest, ranked.size()));

  std::size_t near = 0;
  std::vector<Finalist> chosen;
  for (Finalist& each : timed) {
    const bool is_early = each.time <= 1.03 * best && near++ < earliest;
    const bool is_fast =
        each.time <= 1.25 * best && std::ranges::count(ranked, each.place, &Finalist::place) > 0;
    if (is_early || is_fast) chosen.push_back(std::move(each));
  }
  return chosen;
}

const Finalist& hold_finals(std::span<Finalist> finalists,
                            const std::function<double(std::size_t place)>& run) {
  constexpr std::size_t min_rounds = 5;
  constexpr std::size_t max_rounds = 41;
  constexpr double enough_microseconds = 300'000;
  std::vector<Finalist*> racing;
  for (Finalist& each : finalists) racing.push_back(&each);
  const auto fastest = [&]() -> const Finalist& {
    return **std::ranges::min_element(racing, {}, &Finalist::time);
  };

  double spent = 0;
  for (std::size_t round = 1; round <= max_rounds; ++round) {
    for (Finalist* each : racing) {
      spent += each->runs.emplace_back(run(each->place));
      each->time = median_of(each->runs);
    }
    if (round < min_rounds) continue;
    const Finalist& leader = fastest();
    std::erase_if(racing, [&](const Finalist* each) {
      return each->time > (1.02 * leader.time) + (2 * noise_between(*each, leader));
    });
    if (racing.size() == 1 || spent > enough_microseconds) break;
  }

  const Finalist& leader = fastest();
  return **std::ranges::find_if(racing, [&](const Finalist* each) {
    return each->time <= leader.time + noise_between(*each, leader);
  });
}

}  // namespace kiln::client::tune
