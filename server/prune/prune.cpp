#include "server/prune/prune.hpp"

#include <algorithm>
#include <utility>

#include "server/prune/lean_cubin.hpp"
#include "server/prune/unused_variables.hpp"

namespace kiln::server {

void prune(std::string& cubin, std::string& ptx, std::span<const std::string> wanted,
           const IsUsersWord& is_users) {
  UnusedVariables unused = find_unused_variables(ptx, wanted, is_users);
  if (unused.symbols.empty()) return;
  if (!cubin.empty()) {
    if (auto lean = cubin_without(cubin, unused.symbols)) cubin = std::move(*lean);
  }
  ptx = std::move(unused.remaining_ptx);
}

bool allows_pruning(std::span<const std::string> options) {
  return std::ranges::none_of(options, [](const std::string& option) {
    return option == "--device-debug" || option == "--generate-line-info";
  });
}

}  // namespace kiln::server
