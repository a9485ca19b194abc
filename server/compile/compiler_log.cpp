#include "server/compile/compiler_log.hpp"

#include <algorithm>

#include "proto/text.hpp"

namespace kiln::server {
namespace {

bool is_boilerplate(std::string_view line) {
  return line.starts_with("Remark: The warnings can be suppressed") ||
         line == "Compilation terminated." ||
         (!line.starts_with("  ") &&
          line.find(" detected in the compilation of \"") != std::string_view::npos) ||
         // NVRTC 12.9 says this of every target below sm_75, and the user can do nothing about it.
         line.starts_with("nvrtc: warning: Architectures prior to");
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
  for (std::string& line : proto::split(log, '\n')) {
    if (line.ends_with('\r')) line.pop_back();
    if (is_boilerplate(line)) continue;
    rewrite_position(line);
    tidy += proto::printable(line) + '\n';
  }
  return tidy;
}

std::vector<LoggedError> errors_in(std::string_view log) {
  constexpr std::string_view arguments = "argument types are: ";
  std::vector<LoggedError> errors;
  for (const std::string& line : proto::split(log, '\n')) {
    const auto text_after = [&](std::size_t kind) {
      return line.substr(line.find(": ", kind + 1) + 2);
    };
    if (line.starts_with(' ')) {
      const std::size_t start = line.find_first_not_of(' ');
      if (!errors.empty() && start != std::string::npos &&
          line.substr(start).starts_with(arguments)) {
        errors.back().argument_types = line.substr(start + arguments.size());
      }
    } else if (line.starts_with("ptxas ")) {
      const std::size_t kind = std::min(line.find(" error   : "), line.find(" fatal   : "));
      if (kind != std::string::npos) errors.push_back({.text = text_after(kind)});
    } else if (const std::size_t kind = std::min({line.find(": error: "), line.find(": error #"),
                                                  line.find(": catastrophic error: ")});
               kind != std::string::npos) {
      errors.push_back({.place = line.substr(0, kind), .text = text_after(kind)});
    }
  }
  return errors;
}

std::vector<std::string> quoted_in(std::string_view text) {
  std::vector<std::string> quoted;
  for (std::size_t open = text.find_first_of("\"'"); open != std::string_view::npos;) {
    const std::size_t close = text.find(text[open], open + 1);
    if (close == std::string_view::npos) break;
    quoted.emplace_back(text.substr(open + 1, close - open - 1));
    open = text.find_first_of("\"'", close + 1);
  }
  return quoted;
}

}  // namespace kiln::server
