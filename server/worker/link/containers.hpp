#pragma once

#include <string_view>

namespace kiln::server {

/// The device code in a fatbin, a host object file or an archive.
struct ContainedCode {
  bool is_relocatable = false;
  bool is_whole = false;  ///< Some was compiled without -rdc=true, and a linker skips that.

  /// nvJitLink reads only the first fatbin of a file, and an archive only up to its first member
  /// that is no object file.
  bool has_several_fatbins = false;
  bool has_foreign_member = false;
};

/// Walks every record. nvJitLink skips a file that is cut short, and never gets past a blank
/// record. Throws Error for those.
ContainedCode code_in_container(std::string_view bytes);

}  // namespace kiln::server
