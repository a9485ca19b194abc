#include "server/worker/image/ptxas_log.hpp"

#include <algorithm>
#include <map>
#include <sstream>
#include <vector>

#include "base/text.hpp"
#include "proto/values/diagnostics.hpp"
#include "server/worker/image/names.hpp"
#include "server/worker/image/ptx_text.hpp"

namespace kiln::server {
namespace {

constexpr auto none = std::string::npos;

/// The user's `file:line` for each line of a PTX text.
class SourceLines {
 public:
  SourceLines(std::string_view ptx,
              const std::function<std::string(const std::string&)>& users_name)
      : lines_(ptx_lines(ptx)) {
    std::map<std::size_t, std::string> files = PtxFiles(ptx).names;
    for (auto& [number, path] : files) path = users_name(path);

    // Where code was inlined is a position that an earlier line had.
    std::map<PtxLocation::Position, std::string> seen;
    std::string current;
    for (const std::string_view line : lines_) {
      if (line == end_of_function) current.clear();
      if (const auto location = PtxLocation::in(line)) {
        const auto [file, number, column] = location->position;
        if (!files[file].empty() && number > 0) {
          current = concat(files[file], ':', number);
        } else if (location->inlined_at) {
          current = seen[*location->inlined_at];
        } else if (number > 0) {
          current.clear();
        }
        seen[location->position] = current;
      }
      places_.push_back(current);
    }
  }

  [[nodiscard]] std::string of_line(std::size_t number) const {
    return number > 0 && number <= places_.size() ? places_[number - 1] : "";
  }

  /// A kernel's start, or else the first use.
  [[nodiscard]] std::string of_symbol(const std::string& symbol) const {
    bool in_its_body = false;
    for (std::size_t at = 0; at < lines_.size(); ++at) {
      const std::string_view line = lines_[at];
      in_its_body =
          line != end_of_function && (in_its_body || line.find(".entry " + symbol + '(') != none);
      if (!places_[at].empty() && (in_its_body || names(line, symbol))) return places_[at];
    }
    return {};
  }

 private:
  static constexpr std::string_view end_of_function = "}\n";

  static bool names(std::string_view line, const std::string& symbol) {
    while (!line.empty()) {
      if (take_ptx_word(line) == symbol) return true;
    }
    return false;
  }

  std::vector<std::string_view> lines_;
  std::vector<std::string> places_;
};

std::string with_plain_names(std::string text) {
  for (std::size_t at = text.find("'_Z"); at != none; at = text.find("'_Z", at + 1)) {
    const std::size_t end = text.find_first_of("' ", at + 1);
    if (end == none || text[end] != '\'') continue;
    text.replace(at + 1, end - at - 1, signature_of(text.substr(at + 1, end - at - 1)));
  }
  return text;
}

// "ptxas application ptx input, line 41; error   : text", or "ptxas fatal   : text 'symbol'".
std::string placed(const std::string& line, const SourceLines& source) {
  const std::vector<proto::Diagnostic> read = proto::diagnostics_in(line);
  if (read.empty()) return line;
  constexpr std::string_view numbered = "input, line ";
  std::string place;
  if (const std::size_t at = line.find(numbered); at != none) {
    std::size_t number = 0;
    std::istringstream(line.substr(at + numbered.size())) >> number;
    place = source.of_line(number);
  } else if (const auto quoted = proto::quoted_in(read[0].text); !quoted.empty()) {
    place = source.of_symbol(quoted[0]);
  }
  if (place.empty()) return line;
  return concat(place, read[0].is_error ? ": error" : ": warning", ": ptxas: ", read[0].text);
}

}  // namespace

std::string explain_ptxas(std::string_view log, std::string_view ptx,
                          const std::function<std::string(const std::string&)>& users_name) {
  if (log.find("ptxas ") == none) return std::string(log);
  const SourceLines source(ptx.find("\t.loc\t") == none ? "" : ptx, users_name);
  std::string out;
  std::istringstream lines{std::string(log)};
  for (std::string line; std::getline(lines, line);)
    out += (line.starts_with("ptxas ") ? with_plain_names(placed(line, source)) : line) + '\n';
  return out;
}

}  // namespace kiln::server
