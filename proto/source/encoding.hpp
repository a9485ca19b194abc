#pragma once

#include <string>

namespace kiln::proto {

/// A file as editors save it, turned into what NVRTC reads: no byte order mark, UTF-8 for UTF-16,
/// and LF for every line's end. Other bytes stay as they are.
std::string plain_text(std::string bytes);

}  // namespace kiln::proto
