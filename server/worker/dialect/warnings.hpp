#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "proto/worker/orders_generated.h"
#include "server/worker/dialect/edits.hpp"

namespace kiln::server {

/// NVRTC warns of some things that it reads differently from nvcc, and does so after macros are
/// expanded, which no look at a file's own tokens can. So it is run with those warnings on, and
/// what the request asks of warnings is done afterwards.
class Warnings {
 public:
  /// A name that a conditional took for 0, or an attribute that was passed over.
  struct Sign {
    std::string_view line;  ///< The warning's first, as NVRTC wrote it.
    std::string macro;      ///< Empty for an attribute.
  };

  void change_options(std::vector<std::string>& options);

  /// Makes an error of each pragma or line marker in `file` that could hide a sign.
  static void guard(const TokenizedFile& file, Edits& edits);

  /// Shows each sign to `note`, and leaves in `outputs` what the request's own options would give.
  void sift(orders::OutputsT& outputs, const std::function<void(const Sign&)>& note) const;

 private:
  enum class Severity : std::uint8_t { hidden, warning, error };

  [[nodiscard]] Severity severity_of(const std::string& number) const;

  std::map<std::string, Severity> asked_ = {{"193", Severity::hidden}};  // By number.
  bool are_off_ = false;
  bool are_errors_ = false;
  bool shows_numbers_ = true;
};

}  // namespace kiln::server
