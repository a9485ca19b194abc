#include "server/nvcc/kernel_names.hpp"

#include "proto/text.hpp"

namespace kiln::server {
namespace {

// The toolkit's prefix keeps it out of the list of the user's variables.
std::string variable_for(std::size_t index) {
  return proto::concat("__nv_kiln_name_", index, '_');
}

}  // namespace

std::string text_for_names(std::span<const std::string> expressions) {
  std::string text =
      proto::concat("\n\n#if __INCLUDE_LEVEL__ == 0\n#line 1 \"", kernel_names_file, "\"\n");
  for (std::size_t i = 0; i < expressions.size(); ++i)
    text += proto::concat("__device__ const void* ", variable_for(i), " = (const void*)(",
                          expressions[i], ");\n");
  return text + "#endif\n";
}

std::vector<std::string> take_symbols(std::string& ptx, std::size_t count) {
  std::vector<std::string> symbols(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::string variable = variable_for(i);
    const std::size_t at = ptx.find(variable + " = ");
    const std::size_t end = ptx.find(";\n", at);
    if (at == std::string::npos || end == std::string::npos) continue;
    const std::size_t value = at + variable.size() + 3;
    symbols[i] = ptx.substr(value, end - value);
    const std::size_t line = ptx.rfind('\n', at) + 1;
    if (ptx.find(variable, end) == std::string::npos) ptx.erase(line, end + 2 - line);
  }
  return symbols;
}

}  // namespace kiln::server
