#include "server/worker/prune/prune.hpp"

#include <utility>

#include "server/worker/prune/lean_cubin.hpp"
#include "server/worker/prune/unused_variables.hpp"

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

void prune_linked(std::string& cubin, const IsUsersWord& is_users) {
  const std::unordered_set<std::string_view> unused = find_unused_in_linked(cubin, is_users);
  if (unused.empty()) return;
  if (auto lean = cubin_without(cubin, unused)) cubin = std::move(*lean);
}

}  // namespace kiln::server
