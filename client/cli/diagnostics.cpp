#include "client/cli/diagnostics.hpp"

#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

#include "proto/text.hpp"

namespace kiln::cli {
namespace {

constexpr auto none = std::string::npos;

// "k.cu:3: warning #177-D: text", "k.cu:3: catastrophic error: text", "ptxas fatal   : text".
Json diagnostic_in(const std::string& line) {
  const bool is_ptxas = line.starts_with("ptxas ");
  const std::size_t warning = line.find(is_ptxas ? " warning : " : ": warning");
  const std::size_t error = is_ptxas
                                ? std::min(line.find(" error   : "), line.find(" fatal   : "))
                                : std::min(line.find(": error"), line.find(": catastrophic error"));
  const std::size_t kind = std::min(warning, error);
  const std::size_t text = kind == none ? none : line.find(": ", kind + 1);
  if (line.starts_with(' ') || text == none) return nullptr;

  Json found = {{"file", nullptr},
                {"line", nullptr},
                {"severity", kind == error ? "error" : "warning"},
                {"message", line.substr(text + 2)}};
  const std::size_t colon = is_ptxas || kind == 0 ? none : line.rfind(':', kind - 1);
  if (unsigned number = 0;
      colon != none && std::from_chars(&line[colon + 1], &line[kind], number).ptr == &line[kind]) {
    found["file"] = line.substr(0, colon);
    found["line"] = number;
  }
  return found;
}

}  // namespace

Json diagnostics_json(std::string_view log) {
  Json all = Json::array();
  for (const std::string& line : proto::split(log, '\n')) {
    if (Json found = diagnostic_in(line); !found.is_null()) all.push_back(std::move(found));
  }
  return all;
}

}  // namespace kiln::cli
