#include "server/worker/dialect/warnings.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/values/diagnostics.hpp"
#include "server/worker/dialect/layout.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view warning_mark = ": warning #";
constexpr std::size_t none = std::string_view::npos;

// A name that a conditional takes for 0, and three ways in which an attribute is passed over.
constexpr std::string_view sign_numbers = "193,1097,1835,1866";

// Those that `text` may name. A warning also has a tag, such as undefined_preproc_id.
std::vector<std::string> signs_named_in(std::string text) {
  const auto holds = [&](const std::string& part) { return text.find(part) != none; };
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("=,\"").find(letter) != none; }, ' ');
  text += ' ';
  std::vector<std::string> numbers = split(sign_numbers, ',');
  std::erase_if(numbers, [&](const std::string& number) {
    return !holds(concat(' ', number, ' ')) && !holds(number == "193" ? "preproc" : "attr");
  });
  return numbers;
}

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
  for (const std::string& option : options) {
    if (matches_any(option, "*-display-error-number *display_error_number"))
      shows_numbers_ = !option.starts_with("--no");
    if (!matches_any(option, "--diag-* -Xcudafe=--diag_*")) continue;
    Severity severity = Severity::hidden;
    if (matches_any(option, "--diag-warn* -Xcudafe=--diag_warn*")) severity = Severity::warning;
    if (matches_any(option, "--diag-error* -Xcudafe=--diag_error*")) severity = Severity::error;
    for (const std::string& number : signs_named_in(option)) asked_[number] = severity;
  }
  std::erase(options, "--no-display-error-number");
  // This spelling overrides all the others.
  options.push_back(concat("-Xcudafe=--diag_warning=", sign_numbers));
}

void Warnings::guard(const TokenizedFile& file, Edits& edits) {
  constexpr std::string_view what = "could hide a warning that Kiln needs from NVRTC";
  const auto hides_a_sign = [](const std::string& pragma) {
    return pragma.find("diag_") != none && pragma.find("diag_warn") == none &&
           !signs_named_in(pragma).empty();
  };
  const auto guard_operators = [&](Tokens tokens) {
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at].is("_Pragma") && hides_a_sign(tokens[at + 2].text()))
        edits.insert(tokens[at], edits.marker_for(tokens[at], std::string(what)) + ' ');
    }
  };
  guard_operators(file.code);
  for (const Tokens directive : file.directives) {
    guard_operators(directive);
    // `# 9 "name" 3` makes what follows a system header. A macro can hide a name from Dialect.
    const bool is_line = directive[0].is_among(line_directives);
    const Tokens rest = directive.part(directive[0].is("line") ? 2 : 1, directive.size());
    if ((is_line && (rest.size() > 1 || rest[0].is_word())) ||
        (directive[0].is("pragma") && hides_a_sign(directive.spelled())))
      edits.replace(directive, "error " + edits.marker_for(directive[0], std::string(what)));
  }
}

Warnings::Severity Warnings::severity_of(const std::string& number) const {
  const auto asked = asked_.find(number);
  if (asked != asked_.end() && asked->second != Severity::warning) return asked->second;
  if (are_off_) return Severity::hidden;
  return are_errors_ ? Severity::error : Severity::warning;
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
      if (number == "193") note({.line = line, .macro = last_quoted_in(line)});
      if (drops_a_layout(number, line)) note({.line = line, .macro = {}});
      const Severity severity = severity_of(number);
      keeps = severity != Severity::hidden;
      if (!shows_numbers_) line.erase(digits - 2, line.find(':', digits) - digits + 2);
      if (severity == Severity::error) {
        line.replace(mark, std::string_view(": warning").size(), ": error");
        outputs.succeeded = false;
      }
    }
    if (keeps && !line.starts_with("Remark: ")) kept += line;
  }
  outputs.log = kept.find_first_not_of('\n') == none ? "" : std::move(kept);
}

}  // namespace kiln::server
