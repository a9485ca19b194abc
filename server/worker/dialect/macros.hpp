#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::server {

/// How a macro under NVRTC compares with that under nvcc, which has g++'s, glibc's and libstdc++'s
/// besides its own. The plain facts among those are in stand-ins/prelude.h, and so agree.
enum class MacroKind : std::uint8_t {
  agrees,
  nvcc_defines,       ///< Every nvcc does, with a value that depends on the machine.
  nvcc_may_define,    ///< Doubtful unless the source, or a stand-in, has defined it.
  header_may_define,  ///< The same, once a standard header is included.
  cccl_may_define,    ///< The same, once a header of CCCL is.
  flag_may_define,    ///< The same, if the host compiler is given flags.
  value_differs,      ///< Where both define it. Else it is as `nvcc_may_define`.
  nvrtc_defines,      ///< And nvcc does not, or not always.
};

MacroKind kind_of_macro(std::string_view name);

}  // namespace kiln::server
