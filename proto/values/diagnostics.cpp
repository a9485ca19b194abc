#include "proto/values/diagnostics.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/text.hpp"

namespace kiln::proto {
namespace {

constexpr auto none = std::string_view::npos;

void take_place(std::string_view place, Diagnostic& found) {
  const std::size_t colon = place.rfind(':');
  if (colon == none) return;
  const std::string_view digits = place.substr(colon + 1);
  unsigned line = 0;
  if (digits.empty() || std::from_chars(digits.begin(), digits.end(), line).ptr != digits.end())
    return;
  found.file = place.substr(0, colon);
  found.line = line;
}

// "k.cu:3: warning #177-D: text", "k.cu:3: catastrophic error: text", "ptxas fatal   : text", or
// "k.cu:3: error: ptxas: text". nvcc's preprocessor says "k.cu:3: fatal error: text".
std::optional<Diagnostic> diagnostic_in(std::string_view line) {
  const bool unplaced = line.starts_with("ptxas ");
  const std::size_t warning = unplaced
                                  ? line.find(" warning : ")
                                  : std::min(line.find(": warning: "), line.find(": warning #"));
  const std::size_t error =
      unplaced ? std::min(line.find(" error   : "), line.find(" fatal   : "))
               : std::min({line.find(": error: "), line.find(": error #"),
                           line.find(": catastrophic error: "), line.find(": fatal error: ")});
  const std::size_t kind = std::min(warning, error);
  const std::size_t text = kind == none ? none : line.find(": ", kind + 1);
  if (text == none) return std::nullopt;

  constexpr std::string_view from_ptxas = "ptxas: ";
  Diagnostic found{.is_error = kind == error, .text = std::string(line.substr(text + 2))};
  found.from_ptxas = unplaced || found.text.starts_with(from_ptxas);
  if (found.text.starts_with(from_ptxas)) found.text.erase(0, from_ptxas.size());
  if (!unplaced) take_place(line.substr(0, kind), found);
  return found;
}

// The source's line is quoted with an indent of two. Other scripts have no one width for a letter.
unsigned column_of(std::string_view quoted, std::size_t caret) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  const bool is_plain = caret >= 2 && std::ranges::all_of(quoted.substr(0, caret), is_ascii);
  return is_plain ? static_cast<unsigned>(caret - 1) : 0;
}

}  // namespace

std::string Diagnostic::place() const {
  return file.empty() ? "" : concat(file, ':', line, ": ");
}

std::string Diagnostic::missing_header() const {
  constexpr std::string_view from_gcc = ": No such file or directory";
  if (!is_error) return {};
  if (text.ends_with(from_gcc)) return text.substr(0, text.size() - from_gcc.size());
  const std::vector<std::string> quoted = quoted_in(text);
  return text.find("open source file") != none && !quoted.empty() ? quoted.front() : "";
}

std::vector<Diagnostic> diagnostics_in(std::string_view log) {
  constexpr std::string_view arguments = "argument types are: ";
  std::vector<Diagnostic> all;
  bool continues = false;
  std::string previous;
  for (std::string& line : split(log, '\n')) {
    const std::size_t start = line.find_first_not_of(" \t");
    if (start == 0) {
      auto found = diagnostic_in(line);
      continues = found.has_value();
      if (found) all.push_back(std::move(*found));
    } else if (continues && start != none && line.substr(start).starts_with(arguments)) {
      all.back().argument_types = line.substr(start + arguments.size());
    } else if (continues && start != none && line.substr(start) == "^") {
      all.back().column = column_of(previous, start);
      continues = false;
    }
    previous = std::move(line);
  }
  return all;
}

std::vector<Diagnostic> errors_in(std::string_view log) {
  std::vector<Diagnostic> errors = diagnostics_in(log);
  std::erase_if(errors, [](const Diagnostic& one) { return !one.is_error; });
  return errors;
}

bool lacks_a_header(std::string_view log) {
  return std::ranges::any_of(diagnostics_in(log),
                             [](const Diagnostic& one) { return !one.missing_header().empty(); });
}

std::vector<std::string> quoted_in(std::string_view text) {
  std::vector<std::string> quoted;
  for (std::size_t open = text.find_first_of("\"'"); open != none;) {
    const std::size_t close = text.find(text[open], open + 1);
    if (close == none) break;
    quoted.emplace_back(text.substr(open + 1, close - open - 1));
    open = text.find_first_of("\"'", close + 1);
  }
  return quoted;
}

}  // namespace kiln::proto
