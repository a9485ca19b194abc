#include "server/worker/ptxas_log.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>
#include <vector>

#include "proto/diagnostics.hpp"
#include "proto/text.hpp"
#include "server/inspect/names.hpp"
#include "server/worker/line_table.hpp"

namespace kiln::server {
namespace {

constexpr auto none = std::string::npos;

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) lines.push_back(std::move(line));
  return lines;
}

/// The user's `file:line` for each line of a PTX text.
class SourceLines {
 public:
  SourceLines(std::string_view ptx,
              const std::function<std::string(const std::string&)>& users_name)
      : lines_(lines_of(ptx)) {
    std::map<int, std::string> files;
    for (const std::string& line : lines_) {
      const std::size_t open = line.find('"');
      if (!line.starts_with("\t.file") || open == none) continue;
      const std::string path =
          unescaped_file_name(std::string_view(line).substr(open + 1, line.rfind('"') - open - 1));
      int number = 0;
      if (std::istringstream(line.substr(6)) >> number) files[number] = users_name(path);
    }

    // ".loc 2 98 3, function_name $L, inlined_at 1 4 2" refers to an earlier ".loc 1 4 2".
    using Position = std::array<int, 3>;
    const auto position_at = [](const std::string& text) {
      Position found{};
      std::istringstream(text) >> found[0] >> found[1] >> found[2];
      return found;
    };
    std::map<Position, std::string> seen;
    std::string current;
    for (const std::string& line : lines_) {
      if (line == "}") current.clear();
      if (line.starts_with("\t.loc\t")) {
        constexpr std::string_view inlined = "inlined_at";
        const Position here = position_at(line.substr(5));
        if (!files[here[0]].empty() && here[1] > 0) {
          current = proto::concat(files[here[0]], ':', here[1]);
        } else if (const std::size_t outer = line.find(inlined); outer != none) {
          current = seen[position_at(line.substr(outer + inlined.size()))];
        } else if (here[1] > 0) {
          current.clear();
        }
        seen[here] = current;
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
      const std::string& line = lines_[at];
      in_its_body = line != "}" && (in_its_body || line.find(".entry " + symbol + '(') != none);
      if (!places_[at].empty() && (in_its_body || names(line, symbol))) return places_[at];
    }
    return {};
  }

 private:
  static bool names(std::string line, const std::string& symbol) {
    std::ranges::replace_if(
        line, [](char letter) { return std::string_view("\t,;[]+").find(letter) != none; }, ' ');
    return (' ' + line + ' ').find(' ' + symbol + ' ') != none;
  }

  std::vector<std::string> lines_;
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
  return proto::concat(place, read[0].is_error ? ": error" : ": warning",
                       ": ptxas: ", read[0].text);
}

}  // namespace

std::string explain_ptxas(std::string_view log, std::string_view ptx,
                          const std::function<std::string(const std::string&)>& users_name) {
  if (log.find("ptxas ") == none) return std::string(log);
  const SourceLines source(ptx.find("\t.loc\t") == none ? "" : ptx, users_name);
  std::string out;
  for (const std::string& line : lines_of(log))
    out += (line.starts_with("ptxas ") ? with_plain_names(placed(line, source)) : line) + '\n';
  return out;
}

}  // namespace kiln::server
