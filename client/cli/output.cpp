#include "client/cli/output.hpp"

#include <algorithm>
#include <array>
#include <iomanip>
#include <iostream>
#include <sstream>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/cli/diagnostics.hpp"

namespace kiln::cli {

void print(const Json& value) {
  std::cout << value.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) << '\n';
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += row[i] + std::string(widths[i] + 2 - row[i].size(), ' ');
    line.erase(line.find_last_not_of(' ') + 1);
    std::ranges::replace(line, '\n', ' ');  // Or a name could pass for a row.
    std::cout << printable(line) << '\n';
  }
}

void print_message(std::string_view text) {
  std::cerr << concat("kiln: ", printable(text), text.ends_with('\n') ? "" : "\n");
}

void print_error(const Error& error, bool json) {
  print_message(error.what());
  if (json)
    print({{"error",
            {{"code", to_string(error.code())},
             {"message", error.what()},
             {"log", error.log()},
             {"diagnostics", diagnostics_json(error.log())}}}});
}

std::string show_seconds(std::int64_t seconds) {
  for (const auto& [unit, name] :
       {std::pair(86400, " d"), std::pair(3600, " h"), std::pair(60, " min")}) {
    if (seconds / unit >= 2) return concat(seconds / unit, name);
  }
  return concat(std::max<std::int64_t>(seconds, 0), " s");
}

std::string show_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return concat(bytes, " B");
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  std::ostringstream text;
  text << std::fixed << std::setprecision(1) << amount << ' ' << units.at(unit);
  return text.str();
}

}  // namespace kiln::cli
