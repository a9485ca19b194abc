#include "server/adapt/adapt.hpp"

#include <array>

#include "server/adapt/dialect.hpp"
#include "server/adapt/gnu_extensions.hpp"
#include "server/adapt/host_code.hpp"
#include "server/adapt/old_names.hpp"
#include "server/adapt/standard_headers.hpp"

namespace kiln::server {
namespace {

using Help = std::optional<Adapted> (*)(const Job&, std::string_view);

// Most files need both, and each round costs a pass over their headers.
std::optional<Adapted> supply_headers_and_go_on(const Job& job, std::string_view log) {
  std::optional<Adapted> supplied = supply_standard_headers(job, log);
  std::optional<Adapted> both = supplied ? ignore_refused_code(supplied->job, log) : std::nullopt;
  if (!both) return supplied;
  both->note = supplied->note + ' ' + both->note;
  return both;
}

constexpr auto kinds_of_help = std::to_array<Help>({
    follow_nvcc_dialect,  // First, since it often spares a long compile that would fail.
    supply_headers_and_go_on,
    supply_old_names,
    replace_gnu_extensions,
    ignore_host_code,  // Late, since it takes what still fails for host code.
    borrow_from_cuda_std,
    disable_host_code,
});

}  // namespace

std::optional<Adapted> adapt(const Job& job, std::string_view log) {
  for (const Help help : kinds_of_help) {
    if (auto adapted = help(job, log)) return adapted;
  }
  return std::nullopt;
}

}  // namespace kiln::server
