#include "client/interpose/tally/tally.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/process.hpp"
#include "base/text.hpp"

namespace kiln::interpose {
namespace {

// A line is its kind, and then the microseconds that a hit saved, or the reason for a pass.
constexpr char compiled_line = 'C';
constexpr char hit_line = 'H';
constexpr char passed_line = 'P';

void append_line(char kind, std::string text) {
  const std::string path = environment(tally_variable);
  if (path.empty()) return;
  std::ranges::replace(text, '\n', ' ');
  const std::string line = concat(kind, text, '\n');
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW));
  if (file) std::ignore = ::write(file.get(), line.data(), line.size());
}

}  // namespace

Tally Tally::read(const std::string& lines) {
  Tally tally;
  for (const std::string& line : split(lines, '\n')) {
    std::uint64_t saved = 0;
    if (line[0] == hit_line) std::from_chars(line.data() + 1, line.data() + line.size(), saved);
    tally.seconds_saved += static_cast<double>(saved) / 1e6;
    tally.hits += line[0] == hit_line ? 1 : 0;
    tally.compiled += line[0] == compiled_line ? 1 : 0;
    if (line[0] == passed_line) ++tally.passed_through[printable(line.substr(1))];
  }
  return tally;
}

void tally_served(Origin origin, std::chrono::microseconds saved) {
  append_line(origin == Origin::compiled ? compiled_line : hit_line,
              std::to_string(std::max<std::int64_t>(0, saved.count())));
}

void tally_passed_through(std::string_view reason) {
  append_line(passed_line, std::string(reason.substr(0, 500)));
}

}  // namespace kiln::interpose
