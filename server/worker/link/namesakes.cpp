#include "server/worker/link/namesakes.hpp"

#include <set>

#include "base/text.hpp"
#include "server/worker/image/names.hpp"

namespace kiln::server {
namespace {

// nvcc puts its file's name before such a symbol, and LTO puts `$` and a number after it.
std::string_view as_its_file_has_it(std::string_view symbol) {
  symbol = without_file_prefix(symbol);
  return symbol.substr(0, symbol.rfind('$'));
}

template <class Info, class Key>
std::string hide(std::vector<Info>& seen, const std::vector<Info>& all, std::string_view kind,
                 Key key_of) {
  std::multiset<std::string_view> keys;
  for (const Info& info : all) keys.insert(key_of(info.symbol));
  std::set<std::string> names;
  std::erase_if(seen, [&](const Info& info) {
    const bool is_shared = keys.count(key_of(info.symbol)) > 1;
    if (is_shared) names.insert(info.name);
    return is_shared;
  });
  std::string warnings;
  for (const std::string& name : names) {
    warnings += concat("warning: Several files have a ", kind, " named ", name,
                       ", so the host can use none of them.\n");
  }
  return warnings;
}

}  // namespace

std::string hide_namesakes(Inventory& seen, const Inventory& all) {
  // A request can name a kernel by its symbol, if that is its own.
  return hide(seen.kernels, all.kernels, "kernel", std::identity()) +
         hide(seen.variables, all.variables, "variable", as_its_file_has_it);
}

}  // namespace kiln::server
