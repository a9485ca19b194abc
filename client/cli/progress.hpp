#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace kiln::cli {

/// Shows on standard error how far a known number of steps has come: on a terminal as a bar with an
/// estimate, and elsewhere as a line for each step.
class Progress {
 public:
  explicit Progress(std::size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase_bar(); }

  /// `was_quick` keeps a step, such as a cache hit, out of the estimate. `detail` is printed in
  /// full on a terminal too.
  void step(std::string_view label, std::string_view outcome, bool was_quick,
            std::string_view detail = {});

  [[nodiscard]] double seconds() const;

 private:
  void draw_bar(std::string_view label) const;
  void erase_bar() const;

  std::size_t total_;
  std::size_t done_ = 0;
  std::size_t slow_done_ = 0;
  bool on_terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace kiln::cli
