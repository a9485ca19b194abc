#pragma once

#include <string>
#include <vector>

#include "server/worker/dialect/tokens.hpp"

namespace kiln::server {

/// A `__global__` function as a file spells it.
struct KernelDeclaration {
  std::string name;
  std::string scope;  ///< Its namespaces, as in "a::b::".
  Tokens parameters;  ///< With their parentheses.
  bool is_template = false;
  bool specialises = false;  ///< A specialisation or an explicit instantiation.
};

/// One for each `__global__` in the file's code that it can read, or each macro of the file's that
/// holds that word. It decides no conditional. The parameters are views of `file`.
std::vector<KernelDeclaration> kernel_declarations(const TokenizedFile& file);

}  // namespace kiln::server
