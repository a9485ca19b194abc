#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::server {

/// All that -rdc=true means to a source that is a whole program.
inline constexpr std::string_view relocatable_macro = "-D__CUDACC_RDC__";

/// Those of nvcc's flags that are not for the device compiler. The first three are as written.
struct HostFlags {
  std::vector<std::string> ignored;           ///< For the host, or for nvcc's outputs.
  std::vector<std::string> architectures;     ///< -arch, -code and -gencode.
  std::vector<std::string> linking;           ///< They say how nvcc is to link.
  std::vector<std::string> for_preprocessor;  ///< See Job::host_options.

  /// The one target that `architectures` name, or nothing if they name none or several.
  [[nodiscard]] std::string only_target() const;

  /// What to tell the user, when the code is for `target`.
  [[nodiscard]] std::vector<std::string> notes(const std::string& target) const;
};

/// Takes them out of `flags`. Throws Error for a host flag that would change a type's layout.
HostFlags take_host_flags(std::vector<std::string>& flags);

/// Their names, for suggestions.
std::vector<std::string> host_flag_names();

}  // namespace kiln::server
