#pragma once

#include <cstdint>
#include <string_view>

/// Amounts as people write them in flags. Each throws Error for anything else.
namespace kiln {

/// "5G", "1.5GiB" or "512 mb", in bytes.
std::int64_t parse_size(std::string_view text);

/// "30d", "12h", "90m" or "45s", in seconds. A bare number is too easily misread, unless it is 0.
std::int64_t parse_age(std::string_view text);

}  // namespace kiln
