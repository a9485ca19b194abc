#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include <kiln/error.hpp>

namespace kiln::cli {

using Json = nlohmann::ordered_json;

void print(const Json& value);

/// Rows in aligned columns.
void print_table(const std::vector<std::vector<std::string>>& rows);

/// On standard error, after "kiln: ".
void print_message(std::string_view text);

/// On standard error, and with `json` as data on standard output too.
void print_error(const Error& error, bool json);

/// "812 B", "3.4 KiB".
std::string show_bytes(std::uint64_t bytes);

/// "45 s", "12 min", "3 h", "20 d".
std::string show_seconds(std::int64_t seconds);

}  // namespace kiln::cli
