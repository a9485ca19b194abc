#include "proto/values/compiler_log.hpp"

#include "base/text.hpp"

namespace kiln::proto {
namespace {

bool is_boilerplate(std::string_view line) {
  return line.starts_with("Remark: The warnings can be suppressed") ||
         line == "Compilation terminated." || line == "compilation terminated." ||
         (!line.starts_with("  ") &&
          line.find(" detected in the compilation of \"") != std::string_view::npos) ||
         // CUDA 12.9 says this of every target below sm_75, and the user can do nothing about it.
         line.starts_with("nvrtc: warning: Architectures prior to") ||
         line.starts_with("Architectures prior to");
}

// "a.cu(12): error" becomes "a.cu:12: error". Quoted source is indented, and stays as it is.
void rewrite_position(std::string& line) {
  const std::size_t close = line.find("): ");
  if (line.starts_with(' ') || close == std::string::npos || close == 0) return;
  const std::size_t open = line.find_last_not_of("0123456789", close - 1);
  if (open == std::string::npos || open + 1 == close || line[open] != '(') return;
  line.erase(close, 1);
  line[open] = ':';
}

}  // namespace

std::string tidy_log(std::string_view log) {
  std::string tidy;
  for (std::string& line : split(log, '\n')) {
    if (line.ends_with('\r')) line.pop_back();
    if (is_boilerplate(line)) continue;
    rewrite_position(line);
    tidy += printable(line) + '\n';
  }
  return tidy;
}

}  // namespace kiln::proto
