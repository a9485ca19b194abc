#include "server/dialect/warnings.hpp"

#include <algorithm>

#include "proto/diagnostics.hpp"
#include "proto/text.hpp"
#include "server/dialect/layout.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view warning_mark = ": warning #";
constexpr std::size_t none = std::string_view::npos;

std::string last_quoted_in(std::string_view line) {
  const std::vector<std::string> quoted = proto::quoted_in(line);
  return quoted.empty() ? "" : quoted.back();
}

bool drops_a_layout(std::string_view number, std::string_view line) {
  if (number == "1866") return true;  // It does not name the attribute.
  if (number != "1097" && number != "1835") return false;
  const std::string name = last_quoted_in(line);
  return sets_a_layout(name.substr(name.rfind(':') + 1));
}

}  // namespace

void Warnings::change_options(std::vector<std::string>& options) {
  are_off_ = std::erase(options, "--disable-warnings") > 0;
  are_errors_ = std::erase(options, "-Xcudafe=--promote_warnings") > 0;
  options.emplace_back("--diag-warn=193");
}

void Warnings::sift(orders::OutputsT& outputs, const std::function<void(const Sign&)>& note) const {
  std::string kept;
  bool keeps = true;  // The lines that follow a diagnostic's first are indented or empty.
  for (std::string_view rest = outputs.log; !rest.empty();) {
    std::string line(rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1));
    rest.remove_prefix(line.size());
    const bool is_first = !line.starts_with(' ') && !line.starts_with('\n');
    if (is_first)
      keeps = !are_off_ || proto::diagnostics_in(line).empty() || !proto::errors_in(line).empty();
    if (const std::size_t mark = line.find(warning_mark); is_first && mark != none) {
      const std::size_t digits = mark + warning_mark.size();
      const std::string number = line.substr(digits, line.find('-', digits) - digits);
      if (number == "193") {
        note({.line = line, .macro = last_quoted_in(line)});
        keeps = false;
      } else if (drops_a_layout(number, line)) {
        note({.line = line, .macro = {}});
      }
      if (keeps && are_errors_) {
        line.replace(mark, warning_mark.size(), ": error #");
        outputs.succeeded = false;
      }
    }
    if (keeps && !line.starts_with("Remark: ")) kept += line;
  }
  outputs.log = kept.find_first_not_of('\n') == none ? "" : std::move(kept);
}

}  // namespace kiln::server
