#include "server/worker/image/inspect.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <kiln/error.hpp>

#include "server/worker/image/cubin.hpp"
#include "server/worker/image/machine_code.hpp"
#include "server/worker/image/ptx.hpp"

namespace kiln::server {
namespace {

// A cubin does not say which kernels sync the grid. A wrong "no" would poison the caller's context,
// so a kernel that the PTX lacks is an error.
void copy_launch_facts(std::vector<KernelInfo> from_ptx, std::vector<KernelInfo>& kernels) {
  std::ranges::sort(from_ptx, {}, &KernelInfo::symbol);
  for (KernelInfo& kernel : kernels) {
    const auto in_ptx = std::ranges::lower_bound(from_ptx, kernel.symbol, {}, &KernelInfo::symbol);
    if (in_ptx == from_ptx.end() || in_ptx->symbol != kernel.symbol) {
      throw Error(ErrorCode::internal,
                  "The compiler's cubin has a kernel that its PTX lacks: " + kernel.symbol + ".");
    }
    kernel.cooperative = in_ptx->cooperative;
    kernel.block = in_ptx->block;
    kernel.grid_in_clusters = in_ptx->grid_in_clusters;
    kernel.stateless = in_ptx->stateless;
    kernel.parameter_kinds = in_ptx->parameter_kinds;
  }
}

void copy_kinds(std::vector<VariableInfo> from_ptx, std::vector<VariableInfo>& variables) {
  std::ranges::sort(from_ptx, {}, &VariableInfo::symbol);
  for (VariableInfo& variable : variables) {
    const auto same =
        std::ranges::lower_bound(from_ptx, variable.symbol, {}, &VariableInfo::symbol);
    if (same != from_ptx.end() && same->symbol == variable.symbol) variable.kind = same->kind;
  }
}

template <class Info>
void name_and_sort(std::vector<Info>& all) {
  for (Info& info : all) info.name = name_of(info.symbol);
  std::ranges::sort(all, {}, &Info::symbol);
}

Inventory as_users_see_it(Inventory inventory, const IsUsersWord& is_users) {
  std::erase_if(inventory.variables, [&](const VariableInfo& variable) {
    return !is_user_variable(variable.symbol, is_users);
  });
  name_and_sort(inventory.kernels);
  name_and_sort(inventory.variables);
  return inventory;
}

}  // namespace

Inventory inspect(std::string_view cubin, std::string_view ptx, const IsUsersWord& is_users) {
  Inventory inventory = read_ptx(ptx);
  if (!cubin.empty()) {
    Inventory assembled = read_cubin(cubin);
    copy_launch_facts(std::move(inventory.kernels), assembled.kernels);
    copy_kinds(std::move(inventory.variables), assembled.variables);
    inventory = std::move(assembled);
  }
  return as_users_see_it(std::move(inventory), is_users);
}

Inventory inspect_linked(std::string_view cubin, Inventory parts, const IsUsersWord& is_users) {
  Inventory inventory = read_cubin(cubin);
  const std::set<std::string> syncing = functions_that_sync_the_grid(cubin);
  for (KernelInfo& kernel : inventory.kernels) {
    kernel.cooperative = syncing.contains(kernel.symbol);
    const auto part = std::ranges::find(parts.kernels, kernel.symbol, &KernelInfo::symbol);
    if (part != parts.kernels.end() && part->parameter_sizes == kernel.parameter_sizes)
      kernel.parameter_kinds = part->parameter_kinds;
  }
  copy_kinds(std::move(parts.variables), inventory.variables);
  return as_users_see_it(std::move(inventory), is_users);
}

bool is_toolkit_kernel(const KernelInfo& kernel) {
  // A project may have wrapped them in a namespace of its own.
  const std::string name = "::" + kernel.name.substr(0, kernel.name.find('<'));
  return std::ranges::any_of(
      std::array{"::cub::CUB_", "::cub::_V_", "::thrust::THRUST_", "::thrust::_V_"},
      [&](const char* scope) { return name.find(scope) != std::string::npos; });
}

}  // namespace kiln::server
