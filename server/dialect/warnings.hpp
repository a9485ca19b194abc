#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/worker/orders_generated.h"

namespace kiln::server {

/// NVRTC warns of some things that it reads differently from nvcc, and does so after macros are
/// expanded, which no look at a file's own tokens can. So it is run with its warnings on, and what
/// the request asks of warnings is done afterwards.
class Warnings {
 public:
  /// A name that a conditional took for 0, or an attribute that was passed over.
  struct Sign {
    std::string_view line;  ///< The warning's first, as NVRTC wrote it.
    std::string macro;      ///< Empty for an attribute.
  };

  void change_options(std::vector<std::string>& options);

  /// Shows each sign to `note`, and leaves in `outputs` what the request's own options would give.
  void sift(orders::OutputsT& outputs, const std::function<void(const Sign&)>& note) const;

 private:
  bool are_off_ = false;
  bool are_errors_ = false;
};

}  // namespace kiln::server
