#include "client/cli/diagnostics.hpp"

#include <nlohmann/json.hpp>

#include "proto/values/diagnostics.hpp"

namespace kiln::cli {

Json diagnostics_json(std::string_view log) {
  Json all = Json::array();
  for (const proto::Diagnostic& one : proto::diagnostics_in(log)) {
    all.push_back({{"file", one.file.empty() ? Json() : Json(one.file)},
                   {"line", one.file.empty() ? Json() : Json(one.line)},
                   {"column", one.column == 0 ? Json() : Json(one.column)},
                   {"severity", one.is_error ? "error" : "warning"},
                   {"message", one.text}});
  }
  return all;
}

}  // namespace kiln::cli
