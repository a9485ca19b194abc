#include "server/worker/signatures/variable_declarations.hpp"

#include <algorithm>

#include "server/scan/stand_ins.hpp"
#include "server/worker/dialect/tokens.hpp"

namespace kiln::server {
namespace {

// A function's parameters come before anything that can end a variable's name.
bool declares_a_variable(Tokens tokens) {
  bool is_marked = false;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const PlacedToken& token = tokens[at];
    if (token.is_among("__constant__ __managed__") || (is_marked && token.is_among("; = [ {")))
      return true;
    if (token.is_among("__align__ alignas __attribute__")) {
      at = tokens.after(at + 1) - 1;
    } else if (token.is_among("__device__ ( operator")) {
      is_marked = token.is("__device__");
    }
  }
  return false;
}

}  // namespace

bool seems_to_declare_variables(const proto::SourceEntries& files) {
  return std::ranges::any_of(files, [](const auto& file) {
    if (!file.second.contents || is_in_cccl(file.first)) return false;
    const TokenizedFile text(file.second.contents->text());
    return declares_a_variable(text.code) ||
           std::ranges::any_of(text.directives, declares_a_variable);
  });
}

}  // namespace kiln::server
