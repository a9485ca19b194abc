#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_set>

#include <kiln/facts.hpp>

#include "server/worker/image/names.hpp"

namespace kiln::server {

struct UnusedVariables {
  std::unordered_set<std::string_view> symbols;  ///< Views of the PTX that was searched.
  std::string remaining_ptx;                     ///< That PTX without their definitions.
};

/// The libraries' `.global` variables that are not `wanted`, and that no code names, directly or
/// through the initialisers of variables that stay.
UnusedVariables find_unused_variables(std::string_view ptx, std::span<const std::string> wanted,
                                      const IsUsersWord& is_users);

/// Whether all of the user's `variables` could be constants that NVRTC has made variables of: no
/// code names one, and none is visible to other modules.
bool are_all_idle_constants(std::string_view ptx, std::span<const VariableInfo> variables);

/// The libraries' variables that no relocation names, as views of `cubin`.
std::unordered_set<std::string_view> find_unused_in_linked(std::string_view cubin,
                                                           const IsUsersWord& is_users);

}  // namespace kiln::server
