#include <iomanip>
#include <numeric>
#include <sstream>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"

namespace kiln::cli {
namespace {

std::string show_time(double seconds) {
  if (seconds >= 120) return show_seconds(static_cast<std::int64_t>(seconds));
  const auto [scale, unit] =
      seconds >= 1 || seconds == 0 ? std::pair(1.0, " s") : std::pair(1e3, " ms");
  std::ostringstream text;
  text << std::setprecision(3) << seconds * scale << unit;
  return text.str();
}

std::string describe(const Latencies& latencies) {
  const auto& [bounds, counts, total_seconds] = latencies;
  const std::uint64_t all = std::reduce(counts.begin(), counts.end());
  if (all == 0) return "none yet";
  std::string text = "mean " + show_time(total_seconds / static_cast<double>(all));
  for (const unsigned percent : {50U, 99U}) {
    std::size_t bucket = 0;
    for (std::uint64_t within = counts[0]; within * 100 < all * percent;
         within += counts.at(++bucket)) {
    }
    if (bucket < bounds.size())
      text += concat(", ", percent, "% within ", show_time(bounds[bucket]));
  }
  return text;
}

Json latencies_json(const Latencies& latencies) {
  return {{"bounds", latencies.bounds},
          {"counts", latencies.counts},
          {"total_seconds", latencies.total_seconds}};
}

void print_json(const Stats& counts) {
  Json served = Json::object();
  for (std::size_t origin = 0; origin < counts.served.size(); ++origin)
    served[to_string(static_cast<Origin>(origin))] = counts.served[origin];
  print({{"pid", counts.pid},
         {"jobs", counts.jobs},
         {"compiles", counts.compiles},
         {"warm_compiles", counts.warm_compiles},
         {"hits", counts.hits},
         {"errors", counts.errors},
         {"cache_bytes", counts.cache_bytes},
         {"memory_cache_bytes", counts.memory_cache_bytes},
         {"header_cache_bytes", counts.header_cache_bytes},
         {"connections", counts.connections},
         {"queued", counts.queued},
         {"request_bytes", counts.request_bytes},
         {"worker_restarts", counts.worker_restarts},
         {"served", served},
         {"hit_latencies", latencies_json(counts.hit_latencies)},
         {"compile_latencies", latencies_json(counts.compile_latencies)},
         {"seconds_saved", counts.seconds_saved},
         {"shared_cache", counts.shared_cache},
         {"shared_errors", counts.shared_errors},
         {"shared_rejections", counts.shared_rejections}});
}

}  // namespace

void stats(const Invocation& invocation) {
  const Stats counts = Client(invocation.client).stats();
  if (invocation.json) return print_json(counts);

  std::vector<std::string> origins;
  for (std::size_t origin = 1; origin < counts.served.size(); ++origin) {
    if (counts.served[origin] > 0)
      origins.push_back(concat(counts.served[origin], ' ', to_string(static_cast<Origin>(origin))));
  }
  print_table(
      {{"Daemon", concat("pid ", counts.pid, ", ", counts.jobs, " compiles at once")},
       {"Load", concat("connections: ", counts.connections, ", compiles waiting: ", counts.queued,
                       ", in hand: ", show_bytes(counts.request_bytes))},
       {"Compiles", concat(counts.compiles, " (", counts.warm_compiles, " with warm headers)")},
       {"Hits", concat(counts.hits, origins.empty() ? "" : " (" + join(origins, ", ") + ")")},
       {"Errors", concat(counts.errors)},
       {"Time for a hit", describe(counts.hit_latencies)},
       {"Time for a compile", describe(counts.compile_latencies)},
       {"Compile time saved", show_time(counts.seconds_saved)},
       {"Worker restarts", concat(counts.worker_restarts)},
       {"Disk cache", show_bytes(counts.cache_bytes)},
       {"Memory cache", show_bytes(counts.memory_cache_bytes)},
       {"Warm headers", show_bytes(counts.header_cache_bytes)},
       {"Shared cache", counts.shared_cache.empty()
                            ? "off"
                            : concat(counts.shared_cache, "; errors: ", counts.shared_errors,
                                     ", entries rejected: ", counts.shared_rejections)}});
}

}  // namespace kiln::cli
