#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_set>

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

}  // namespace kiln::server
