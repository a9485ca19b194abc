#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <kiln/facts.hpp>

#include "server/worker/image/names.hpp"

namespace kiln::server {

/// The kernels and the user's variables in one compile's output, each sorted by symbol.
struct Inventory {
  std::vector<KernelInfo> kernels;
  std::vector<VariableInfo> variables;
};

/// Reads the facts from `cubin`, and from `ptx` those that a cubin does not hold. With an empty
/// `cubin` (a `compute_XX` target) they all come from `ptx`. Throws Error on malformed input.
Inventory inspect(std::string_view cubin, std::string_view ptx, const IsUsersWord& is_users = {});

/// The same for a cubin that was linked from machine code, and so has no PTX. The kinds of its
/// parameters and variables are known only where `parts`, which are of its inputs, have them.
Inventory inspect_linked(std::string_view cubin, Inventory parts, const IsUsersWord& is_users = {});

/// Whether one of CUB's or Thrust's own host functions brought this kernel into the module.
bool is_toolkit_kernel(const KernelInfo& kernel);

}  // namespace kiln::server
