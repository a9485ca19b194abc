#include "server/daemon/metrics/prometheus.hpp"

#include <array>
#include <charconv>

#include "base/text.hpp"

namespace kiln::server {
namespace {

std::string digits(auto number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

class Page {
 public:
  void start(std::string_view name, std::string_view type, std::string_view help) {
    name_ = concat("kiln_", name);
    text += concat("# HELP ", name_, ' ', help, "\n# TYPE ", name_, ' ', type, '\n');
  }

  void sample(std::string_view ending, auto value) {
    text += concat(name_, ending, ' ', digits(value), '\n');
  }

  void single(std::string_view name, std::string_view help, auto value) {
    start(name, name.ends_with("_total") ? "counter" : "gauge", help);
    sample("", value);
  }

  void histogram(std::string_view name, std::string_view help, const Latencies& latencies) {
    start(name, "histogram", help);
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < latencies.counts.size(); ++i) {
      count += latencies.counts[i];
      sample(concat("_bucket{le=\"",
                    i < latencies.bounds.size() ? digits(latencies.bounds[i]) : "+Inf", "\"}"),
             count);
    }
    sample("_sum", latencies.total_seconds);
    sample("_count", count);
  }

  std::string text;

 private:
  std::string name_;
};

}  // namespace

std::string prometheus_text(const Stats& stats) {
  Page page;
  page.start("requests_total", "counter", "Requests that got code, by where it came from.");
  for (std::size_t origin = 0; origin < stats.served.size(); ++origin)
    page.sample(concat("{origin=\"", to_string(static_cast<Origin>(origin)), "\"}"),
                stats.served[origin]);
  page.single("request_errors_total", "Requests that got an error.", stats.errors);
  page.histogram("hit_duration_seconds", "Time to serve code from a cache or a bundle.",
                 stats.hit_latencies);
  page.histogram("compile_duration_seconds",
                 "Time to serve code that was compiled here, with the wait.",
                 stats.compile_latencies);
  page.single("compile_saved_seconds_total", "What compiling each hit afresh would have taken.",
              stats.seconds_saved);
  page.single("compiles_total", "Compiles that were run, failed ones too.", stats.compiles);
  page.single("warm_compiles_total", "Compiles that used warm headers.", stats.warm_compiles);
  page.single("jobs", "Compiles that can run at once.", stats.jobs);
  page.single("queue_depth", "Compiles that wait for their turn.", stats.queued);
  page.single("worker_restarts_total", "Workers that died or were killed at a limit.",
              stats.worker_restarts);
  page.single("connections", "Open connections of clients.", stats.connections);
  page.single("request_bytes", "Memory of the requests and replies in hand.", stats.request_bytes);
  page.start("cache_bytes", "gauge", "Size of each local cache.");
  page.sample("{tier=\"disk\"}", stats.cache_bytes);
  page.sample("{tier=\"memory\"}", stats.memory_cache_bytes);
  page.sample("{tier=\"headers\"}", stats.header_cache_bytes);
  if (stats.shared_cache.empty()) return page.text;

  page.single("shared_up", "Whether the shared cache is in use.",
              stats.shared_cache == "up" ? 1 : 0);
  page.single("shared_errors_total", "Outages of the shared cache, and commands that it refused.",
              stats.shared_errors);
  page.single("shared_rejections_total", "Shared entries that were forged, moved or damaged.",
              stats.shared_rejections);
  return page.text;
}

}  // namespace kiln::server
