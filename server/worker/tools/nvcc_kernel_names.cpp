#include "server/worker/tools/nvcc_kernel_names.hpp"

#include <map>

#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "server/scan/expression_needs.hpp"
#include "server/worker/image/names.hpp"
#include "server/worker/image/ptx_text.hpp"

namespace kiln::server {
namespace {

// The toolkit's prefix keeps it out of the list of the user's variables.
std::string variable_for(std::size_t index) {
  return concat("__nv_kiln_name_", index, '_');
}

}  // namespace

std::string text_for_names(std::span<const std::string> expressions, bool is_linked) {
  std::string text = concat("\n\n#if __INCLUDE_LEVEL__ == 0\n", declarations_for(expressions),
                            "#line 1 \"", proto::kernel_names_file, "\"\n");
  for (std::size_t i = 0; i < expressions.size(); ++i)
    text += concat(is_linked ? "static __attribute__((used)) " : "", "__device__ const void* ",
                   variable_for(i), " = (const void*)(", expressions[i], ");\n");
  return text + "#endif\n";
}

std::vector<std::string> take_symbols(std::string& ptx, std::size_t count) {
  std::vector<std::string> symbols(count);
  std::map<std::string, std::size_t, std::less<>> indexes;
  for (std::size_t i = 0; i < count; ++i) indexes[variable_for(i)] = i;

  std::string rest;
  for (const std::string_view line : ptx_lines(ptx)) {
    const auto global = PtxGlobal::in(line);
    if (const auto index =
            global ? indexes.find(without_file_prefix(global->symbol)) : indexes.end();
        global && index != indexes.end()) {
      symbols[index->second] = global->initialiser;
      // Debug information refers to the variable, which must then stay.
      const auto after = static_cast<std::size_t>(line.end() - ptx.data());
      if (ptx.find(index->first, after) == std::string::npos) continue;
    }
    rest += line;
  }
  ptx = std::move(rest);
  return symbols;
}

}  // namespace kiln::server
