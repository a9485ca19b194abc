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

constexpr auto kinds_of_help = std::to_array<Help>({
    follow_nvcc_dialect,  // First, since it often spares a long compile that would fail.
    supply_standard_headers,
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
