#include "base/quantity.hpp"

#include <cctype>
#include <charconv>
#include <map>
#include <optional>

#include <kiln/error.hpp>

#include "base/text.hpp"

namespace kiln {
namespace {

using Units = std::map<std::string, double>;

std::optional<std::int64_t> parse_amount(std::string_view text, const Units& units) {
  double amount = -1;
  const char* rest =
      std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed).ptr;
  std::string unit;
  for (const char letter : std::string_view(rest, text.end())) {
    if (letter != ' ') unit += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (amount == 0 && unit.empty()) return 0;
  const auto scale = units.find(unit);
  if (scale == units.end() || !(amount >= 0 && amount * scale->second < 0x1p62))
    return std::nullopt;
  return static_cast<std::int64_t>(amount * scale->second);
}

}  // namespace

std::int64_t parse_size(std::string_view text) {
  Units units = {{"", 1}, {"b", 1}};
  double scale = 1;
  for (const char prefix : {'k', 'm', 'g', 't'}) {
    scale *= 1024;
    for (const char* suffix : {"", "b", "ib"}) units[concat(prefix, suffix)] = scale;
  }
  if (const auto bytes = parse_amount(text, units)) return *bytes;
  throw Error(ErrorCode::invalid_argument,
              concat("'", text, "' is not a size; write it like 512M or 5G"));
}

std::int64_t parse_age(std::string_view text) {
  const Units units = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
  if (const auto seconds = parse_amount(text, units)) return *seconds;
  throw Error(ErrorCode::invalid_argument,
              concat("'", text, "' is not an age; write it like 12h or 30d"));
}

}  // namespace kiln
