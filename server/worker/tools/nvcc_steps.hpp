#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::server {

using Words = std::vector<std::string>;

/// The commands with which nvcc makes a cubin.
///
/// nvcc hands them to a shell, which would expand `$(...)` in a macro or a path. So Kiln has nvcc
/// print them for a file of a fixed name, puts the user's words in, and starts each program itself.
struct NvccSteps {
  Words environment;  ///< NAME=VALUE.
  Words preprocess;   ///< The host compiler.
  Words compile;      ///< cicc, from C++ to PTX.
  Words assemble;     ///< ptxas.

  /// From what `nvcc -cubin --dryrun` prints. Throws Error unless that is these three steps.
  static NvccSteps parse(std::string_view dry_run);

  /// The value of a variable; empty if it is not set.
  [[nodiscard]] std::string variable(std::string_view name) const;
};

}  // namespace kiln::server
