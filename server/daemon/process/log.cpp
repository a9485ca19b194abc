#include "server/daemon/process/log.hpp"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <memory>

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

// The message as the inside of a JSON string. `write` has left no other character to escape.
class EscapedMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& out) override {
    for (const char letter : message.payload) {
      if (letter == '"' || letter == '\\' || letter == '\t') out.push_back('\\');
      out.push_back(letter == '\t' ? 't' : letter);
    }
  }

  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<EscapedMessage>();
  }
};

}  // namespace

void open(Level least, Format format, const std::string& file) {
  constexpr std::size_t file_bytes = std::size_t{1} << 20U;
  spdlog::drop("kilnd");
  const auto logger = file.empty() ? spdlog::stderr_color_mt("kilnd")
                                   : spdlog::rotating_logger_mt("kilnd", file, file_bytes, 1);
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<EscapedMessage>('*').set_pattern(
      format == Format::json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l","message":"%*"})"
                             : "%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  logger->set_formatter(std::move(formatter));
  logger->set_level(to_spdlog(least));
  logger->flush_on(spdlog::level::trace);
  spdlog::set_default_logger(logger);
}

void write(Level level, std::string_view text) {
  if (!spdlog::should_log(to_spdlog(level))) return;
  std::string line = printable(text);
  std::ranges::replace(line, '\n', ' ');
  spdlog::log(to_spdlog(level), spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace kiln::server::log
