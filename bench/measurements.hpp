#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/request.hpp>

/// The subcommands. Each prints lines of `{"name": [numbers]}`, with times in seconds, and finds
/// its daemon by KILN_SOCKET. Those that ask for kernels read jobs from standard input.
namespace kiln::bench {

using Arguments = std::vector<std::string>;

void describe_machine(const Arguments& arguments);
void time_loads(const Arguments& arguments);
void time_launches(const Arguments& arguments);
void time_tuned_launches(const Arguments& arguments);
void time_hits(const Arguments& arguments);
void time_header_hits(const Arguments& arguments);
void time_first_header_hit(const Arguments& arguments);
void time_generated_hits(const Arguments& arguments);
void count_system_calls(const Arguments& arguments);
void hold_clients(const Arguments& arguments);
void fill_cache(const Arguments& arguments);

/// One kernel to ask for. On standard input it is a line of these fields with tabs between.
struct Job {
  std::string path;
  std::string kernel;
  std::string include_dir;  ///< May be empty.
  std::string define;       ///< May be empty.

  std::string code;  ///< Read from `path`, so that no clock covers that.

  /// An empty `target` stands for the current device.
  [[nodiscard]] Request request(const std::string& target) const;

  /// The request for the file itself, whose headers are looked at every time.
  [[nodiscard]] Request file_request(const std::string& target) const;

  /// The request for the file and its headers as they are now.
  [[nodiscard]] Request snapshot_request(const std::string& target) const;
};

/// The jobs up to the next empty line; none at the end of the input.
std::vector<Job> read_jobs();

void print(std::string_view name, const std::vector<double>& numbers);

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <class Action>
double seconds_for(const Action& action) {
  const auto start = Clock::now();
  action();
  return seconds_since(start);
}

}  // namespace kiln::bench
