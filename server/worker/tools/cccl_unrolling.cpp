#include "server/worker/tools/cccl_unrolling.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace kiln::server {

CcclUnrolling::CcclUnrolling(bool is_off, std::span<const std::string> options)
    : is_off_(is_off || std::ranges::any_of(options, [](const std::string& option) {
                return matches_any(option, "-G* --G* -device-debug* --device-debug*");
              })) {}

void CcclUnrolling::shorten(std::string_view path, std::string& text) {
  constexpr std::string_view macro = "_CCCL_META_UNROLL_LIMIT";
  constexpr std::size_t uses_in_folds = 10;
  if (is_off_ || !path.ends_with("/__type_traits/type_list.h")) return;
  std::vector<std::size_t> uses;
  for (std::size_t at = text.find(macro, text.find("__type_fold_right_fn;"));
       at != std::string::npos; at = text.find(macro, at + 1))
    uses.push_back(at);
  if (uses.size() != uses_in_folds) return;

  // No column moves, and the size stays what a line table records.
  std::string depth = "4";
  depth.resize(macro.size(), ' ');
  for (const std::size_t at : uses) text.replace(at, macro.size(), depth);
  has_shortened_ = true;
}

bool CcclUnrolling::may_show_in(std::string_view log) const {
  const auto says = [&](std::string_view words) {
    return log.find(words) != std::string_view::npos;
  };
  return has_shortened_ &&
         (says("type_list.h") || says("__type_fold_") || says("excessive recursion"));
}

bool CcclUnrolling::may_be_counted_in(std::string_view log) const {
  return has_shortened_ && log.find(" not shown ]") != std::string_view::npos;
}

}  // namespace kiln::server
