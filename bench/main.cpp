// The timed half of the benchmark. driver/ runs it; docs/reference/performance.md gives the method.
#include <array>
#include <iostream>
#include <sstream>
#include <utility>

#include "base/file.hpp"
#include "bench/measurements.hpp"
#include "proto/values/limits.hpp"

namespace kiln::bench {

Request Job::request(const std::string& target) const {
  Request made{.source = Source::text(code), .kernels = {kernel}, .target = target};
  if (!include_dir.empty()) made.include_dirs = {include_dir};
  if (!define.empty()) made.defines = {define};
  return made;
}

Request Job::file_request(const std::string& target) const {
  Request made = request(target);
  made.source = Source::file(path);
  return made;
}

Request Job::snapshot_request(const std::string& target) const {
  Request made = file_request(target);
  made.source = made.source.snapshot(std::exchange(made.include_dirs, {}));
  return made;
}

std::vector<Job> read_jobs() {
  std::vector<Job> jobs;
  for (std::string line; std::getline(std::cin, line) && !line.empty();) {
    Job& job = jobs.emplace_back();
    std::istringstream fields(line);
    for (std::string* field : {&job.path, &job.kernel, &job.include_dir, &job.define})
      std::getline(fields, *field, '\t');
    job.code = read_file(job.path, proto::limits::source_bytes).bytes;
  }
  return jobs;
}

void print(std::string_view name, const std::vector<double>& numbers) {
  std::ostringstream line;
  line << "{\"" << name << "\": [";
  for (std::size_t i = 0; i < numbers.size(); ++i) line << (i > 0 ? "," : "") << numbers[i];
  std::cout << line.str() << "]}\n" << std::flush;
}

namespace {

struct Subcommand {
  std::string_view name;
  std::size_t argument_count;
  std::string_view arguments;
  void (*run)(const Arguments&);
};

constexpr std::array<Subcommand, 11> subcommands = {{
    {"machine", 0, "", describe_machine},
    {"loads", 3, "kiln|kiln-all|nvrtc|nvrtc-pch TARGET|device CACHE_FOLDER", time_loads},
    {"launches", 1, "BATCHES", time_launches},
    {"tuned-launches", 1, "BATCHES", time_tuned_launches},
    {"hits", 4, "TARGET SECONDS REQUEST_BYTES REPLY_BYTES", time_hits},
    {"header-hits", 2, "TARGET COUNT", time_header_hits},
    {"first-header-hit", 1, "TARGET", time_first_header_hit},
    {"generated-hits", 2, "TARGET ROUNDS", time_generated_hits},
    {"system-calls", 1, "TARGET", count_system_calls},
    {"clients", 2, "TARGET COUNT", hold_clients},
    {"fill-cache", 2, "CACHE_FOLDER ENTRIES", fill_cache},
}};

int run(const Arguments& words) {
  for (const Subcommand& each : subcommands) {
    if (words.size() != each.argument_count + 1 || words[0] != each.name) continue;
    each.run({words.begin() + 1, words.end()});
    return 0;
  }
  std::cerr << "./dev bench runs this program, as one of:\n";
  for (const Subcommand& each : subcommands)
    std::cerr << "  bench " << each.name << ' ' << each.arguments << '\n';
  return 2;
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) {
  try {
    return kiln::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
