#include "server/worker/pause/splices.hpp"

#include <charconv>

#include "base/text.hpp"

namespace kiln::server {
namespace {

std::string_view take_lines(std::string_view& text, std::size_t count) {
  std::size_t end = 0;
  for (; count > 0 && end < text.size(); --count)
    end = std::min(text.find('\n', end), text.size() - 1) + 1;
  const std::string_view lines = text.substr(0, end);
  text.remove_prefix(end);
  return lines;
}

}  // namespace

std::optional<std::string> spliced(std::string_view text, const orders::OrderT& order) {
  std::string result;
  std::string_view unedited = order.source;
  std::size_t line = 0;
  for (const auto& splice : order.splices) {
    result += take_lines(text, splice->line - line);
    take_lines(unedited, splice->line - line);
    if (take_lines(text, splice->lines) != take_lines(unedited, splice->lines)) return std::nullopt;
    result += splice->text;
    line = splice->line + splice->lines;
  }
  return result += text;
}

void restore_main_name(std::string& log, std::string_view known_as, std::string_view main,
                       const orders::OrderT& order) {
  for (std::size_t at = log.find(known_as); at != std::string::npos; at = log.find(known_as, at)) {
    std::size_t end = at + known_as.size();
    std::string place(main);
    std::size_t line = 0;
    if (log[end] == '(') {
      const char* digits_end = std::from_chars(&log[end + 1], log.data() + log.size(), line).ptr;
      if (line - 1 < order.include_lines.size()) {
        place += concat('(', order.include_lines[line - 1]);
        end = static_cast<std::size_t>(digits_end - log.data());
      }
    }
    log.replace(at, end - at, place);
    at += place.size();
  }
}

}  // namespace kiln::server
