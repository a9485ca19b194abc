#include "client/cli/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cli/output.hpp"

namespace kiln::cli {
namespace {

constexpr std::size_t bar_width = 24;

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::size_t total)
    : total_(total), on_terminal_(::isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb") {
  if (on_terminal_ && total > 0) draw_bar("");
}

void Progress::step(std::string_view label, std::string_view outcome, bool was_quick,
                    std::string_view detail) {
  ++done_;
  if (!was_quick) ++slow_done_;
  if (!on_terminal_ || !detail.empty()) {
    erase_bar();
    std::cerr << printable(concat('[', done_, '/', total_, "] ", label, ": ", outcome, '\n', detail,
                                  detail.empty() || detail.ends_with('\n') ? "" : "\n"));
  }
  if (on_terminal_) draw_bar(label);
}

double Progress::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Progress::draw_bar(std::string_view label) const {
  const std::size_t filled = bar_width * done_ / total_;
  std::string line = concat('[', std::string(filled, '#'), std::string(bar_width - filled, '-'),
                            "] ", done_, '/', total_);
  if (slow_done_ > 0 && done_ < total_) {
    const double left =
        seconds() * static_cast<double>(total_ - done_) / static_cast<double>(slow_done_);
    line += concat(", about ", show_seconds(static_cast<std::int64_t>(left) + 1), " left");
  }
  line += concat("  ", label);

  // A line that wraps could not be drawn over. The cut must not fall inside a character.
  std::size_t end = std::min(line.size(), terminal_width() - 1);
  while (end > 0 && (static_cast<unsigned char>(line[end]) & 0xc0U) == 0x80U) --end;
  std::cerr << concat('\r', line.substr(0, end), "\033[K");
}

void Progress::erase_bar() const {
  if (on_terminal_) std::cerr << "\r\033[K";
}

}  // namespace kiln::cli
