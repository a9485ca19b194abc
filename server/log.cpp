#include "server/log.hpp"

#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>

namespace kiln::server::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  switch (level) {
    case Level::debug: return spdlog::level::debug;
    case Level::info: return spdlog::level::info;
    case Level::warn: return spdlog::level::warn;
    case Level::error: break;
  }
  return spdlog::level::err;
}

}  // namespace

void open(Level least, const std::string& file) {
  constexpr std::size_t file_bytes = std::size_t{1} << 20U;
  const auto logger = file.empty() ? spdlog::stderr_color_mt("kilnd")
                                   : spdlog::rotating_logger_mt("kilnd", file, file_bytes, 1);
  logger->set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  logger->set_level(to_spdlog(least));
  logger->flush_on(spdlog::level::trace);
  spdlog::set_default_logger(logger);
}

void write(Level level, std::string_view text) {
  if (!spdlog::should_log(to_spdlog(level))) return;
  std::string line = proto::printable(text);
  std::ranges::replace(line, '\n', ' ');
  spdlog::log(to_spdlog(level), spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace kiln::server::log
