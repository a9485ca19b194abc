#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.hpp"

/// The daemon's log. Only log.cpp includes spdlog, which is slow to compile.
namespace kiln::server::log {

enum class Level : std::uint8_t { debug, info, warn, error };

/// `json` is an object for each line, with "time", "level" and "message".
enum class Format : std::uint8_t { text, json };

/// Logs to standard error, or with a `file` to that, keeping its size bounded.
void open(Level least, Format format, const std::string& file);

/// One line, whatever `text` holds.
void write(Level level, std::string_view text);

void debug(const auto&... parts) {
  write(Level::debug, concat(parts...));
}
void info(const auto&... parts) {
  write(Level::info, concat(parts...));
}
void warn(const auto&... parts) {
  write(Level::warn, concat(parts...));
}
void error(const auto&... parts) {
  write(Level::error, concat(parts...));
}

}  // namespace kiln::server::log
