#pragma once

#include <cstdint>
#include <string_view>

namespace kiln::proto {

/// Which compiler a request asks for. The numbers travel on the wire and are stored.
enum class Compiler : std::uint8_t { automatic = 0, nvrtc = 1, nvcc = 2 };

/// `auto`, `nvrtc` or `nvcc`.
std::string_view name_of(Compiler compiler);

/// The reverse; an empty name is `auto`. Throws Error for any other.
Compiler parse_compiler(std::string_view name);

/// What a compile yields: code that the driver loads, or an object to link. These numbers are
/// stored too.
enum class Emit : std::uint8_t { code = 0, ltoir = 1, relocatable = 2 };

/// `code`, `ltoir` or `relocatable`.
std::string_view name_of(Emit emit);

/// The reverse; an empty name is `code`. Throws Error for any other.
Emit parse_emit(std::string_view name);

}  // namespace kiln::proto
