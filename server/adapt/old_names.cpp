#include "server/adapt/old_names.hpp"

#include <algorithm>

#include "proto/diagnostics.hpp"
#include "proto/text.hpp"

namespace kiln::server {

std::optional<Adapted> supply_old_names(const Job& job, std::string_view log) {
  const std::vector<proto::Diagnostic> errors = proto::errors_in(log);
  Adapted adapted{.job = job, .note = {}};
  std::vector<std::string> supplied;
  for (const char* order : {"lt", "le", "eq", "ge", "gt"}) {
    const std::string name = proto::concat("__lanemask_", order);
    const auto lacks_it = [&](const proto::Diagnostic& error) {
      return error.text == proto::concat("identifier \"", name, "\" is undefined") ||
             error.text == proto::concat("the global scope has no \"", name, '"');
    };
    if (std::ranges::none_of(errors, lacks_it)) continue;
    adapted.job.options.push_back(
        proto::concat("--define-macro=", name, "=kiln::lanemask_", order));
    supplied.push_back(name);
  }
  if (supplied.empty()) return std::nullopt;

  adapted.job.options.emplace_back("--pre-include=kiln/lane_mask.cuh");
  adapted.note = proto::concat("CUDA has no ", proto::join(supplied, " or "),
                               ", so Kiln supplied its own from <kiln/lane_mask.cuh>.");
  return adapted;
}

}  // namespace kiln::server
