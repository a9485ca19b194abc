#pragma once

#include <string>
#include <string_view>

namespace kiln::proto {

/// One zstd frame.
std::string compress(std::string_view plain, int level);

/// Throws Error if `frame` is damaged, or would unpack to more than two of the wire's frames hold.
std::string decompress(std::string_view frame);

}  // namespace kiln::proto
