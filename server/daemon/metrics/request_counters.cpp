#include "server/daemon/metrics/request_counters.hpp"

#include <algorithm>

namespace kiln::server {
namespace {

using Seconds = std::chrono::duration<double>;

Latencies with_bounds(std::vector<double> bounds) {
  const std::size_t count = bounds.size() + 1;
  return {.bounds = std::move(bounds), .counts = std::vector<std::uint64_t>(count)};
}

}  // namespace

RequestCounters::RequestCounters() {
  counts_.served.resize(static_cast<std::size_t>(Origin::shared) + 1);
  counts_.hit_latencies = with_bounds(
      {1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.05, 0.25, 1, 10});
  counts_.compile_latencies =
      with_bounds({0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120});
}

void RequestCounters::note_served(Origin origin, Clock::duration latency,
                                  std::chrono::microseconds compile_time) {
  ++counts_.served.at(static_cast<std::size_t>(origin));
  if (origin != Origin::compiled) {
    ++counts_.hits;
    counts_.seconds_saved += Seconds(compile_time).count();
  }
  const bool waited = origin == Origin::compiled || origin == Origin::joined;
  Latencies& latencies = waited ? counts_.compile_latencies : counts_.hit_latencies;
  const double seconds = Seconds(latency).count();
  const auto bucket =
      std::ranges::lower_bound(latencies.bounds, seconds) - latencies.bounds.begin();
  ++latencies.counts[static_cast<std::size_t>(bucket)];
  latencies.total_seconds += seconds;
}

void RequestCounters::add_to(Stats& stats) {
  stats.hits = counts_.hits;
  // A monitor would take a counter that falls for a restart.
  stats.errors = counts_.errors = std::max(counts_.errors, errors_);
  stats.served = counts_.served;
  stats.hit_latencies = counts_.hit_latencies;
  stats.compile_latencies = counts_.compile_latencies;
  stats.seconds_saved = counts_.seconds_saved;
}

}  // namespace kiln::server
